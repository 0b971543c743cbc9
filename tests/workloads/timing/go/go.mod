module example/codec
