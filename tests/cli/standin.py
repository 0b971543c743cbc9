"""Machines for the stand-in kernel of tests/standin to play."""
import json
import os
import pathlib

import support

INTEL = {"counters": 4, "pebs": 1, "lbr": 1}
AMD = {"amd": 1, "counters": 6}

# name: (vendor, family, model), PMU types, traits
MACHINES = {
    "skylake": (("GenuineIntel", 6, 0x5e), {"cpu": 4}, INTEL),
    "alderlake": (("GenuineIntel", 6, 0x97), {"cpu_core": 4, "cpu_atom": 10},
                  {**INTEL, "counters": 8, "pebs_all": 1, "hybrid": 1}),
    "zen3": (("AuthenticAMD", 0x19, 1), {"cpu": 4, "ibs_fetch": 11}, {**AMD, "brs": 1}),
    "zen4": (("AuthenticAMD", 0x19, 0x11), {"cpu": 4, "ibs_fetch": 11}, {**AMD, "lbr": 1}),
    "guest": (("GenuineIntel", 6, 0x8f), {"cpu": 4}, {"counters": 8, "basic": 1, "guest": 1}),
    "future": (("GenuineIntel", 21, 1), {"cpu": 4}, {**INTEL, "pebs_all": 1}),
    "bare": (("GenuineIntel", 6, 0x5e), {}, {"guest": 1}),
}


class Machine:
    """Traits override the machine's. `dsb` and `mite` are uops per microsecond."""

    def __init__(self, library, name, **traits):
        (vendor, family, model), pmus, usual = MACHINES[name]
        traits = {"paranoid": 2, "dsb": 6000, "mite": 2000, **usual, **traits}
        self.root = pathlib.Path("machine").resolve()
        self.write("proc/sys/kernel/perf_event_paranoid", traits["paranoid"])
        self.write("proc/cpuinfo",
                   f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
                   f"model name\t: Stand-in\nstepping\t: 3\n"
                   f"flags\t\t: fpu {'hypervisor' if traits.get('guest') else ''}\n")
        devices = "sys/bus/event_source/devices"
        for pmu, number in {"software": 1, "breakpoint": 5, **pmus}.items():
            self.write(f"{devices}/{pmu}/type", number)
        if traits.get("hybrid"):
            self.write(f"{devices}/cpu_core/cpus", "0")
            self.write(f"{devices}/cpu_atom/cpus", f"1-{os.cpu_count() - 1}")
        if name == "zen4":
            self.write(f"{devices}/ibs_fetch/caps/zen4_ibs_extensions", 1)
        self.environment = {
            **os.environ,
            "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "STANDIN_ROOT": str(self.root),
            "STANDIN": "".join(f" {key}={value}" for key, value in traits.items()),
        }

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")

    def uopscope(self, *words, **options):
        return support.uopscope(*words, env=self.environment, **options)

    def doctor(self, **options):
        return json.loads(self.uopscope("doctor", "--format", "json", **options).stdout)

    def requests(self):
        """Every hardware event that was asked for, with the errno that it got."""
        return [json.loads(line) for line in (self.root / "requests").read_text().splitlines()]

    def opened(self):
        """Those that went on to watch the target, which are bound to a CPU."""
        return [r for r in self.requests() if r["cpu"] >= 0 and not r["errno"]]
