tp_layer(base fmt::fmt)
