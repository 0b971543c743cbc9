# The demo is built by gcc with fixed flags, since its point is where its code lies.

.PHONY: demo

build/demo/libmixer.so: demo/mixer.c demo/mixer.h
	$(Q)mkdir -p $(@D)
	$(Q)gcc -O2 -g -I. $(WARNINGS) -Wno-missing-prototypes -fPIC -shared -o $@ $<

build/demo/demo: demo/demo.c build/demo/libmixer.so
	$(Q)gcc -O2 -g -I. $(WARNINGS) -Wno-missing-prototypes -o $@ $< -L$(@D) -lmixer -Wl,-rpath,'$$ORIGIN'

demo: $(BUILD)/uopscope build/demo/demo
	$(BUILD)/uopscope run --sweep -o build/demo/uopscope.data -- build/demo/demo
