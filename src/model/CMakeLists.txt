tp_layer(model tp_base)
