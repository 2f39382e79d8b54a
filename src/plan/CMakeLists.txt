tp_layer(plan tp_model)
