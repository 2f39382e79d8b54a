tp_layer(codegen tp_plan)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
tp_embed(tp_codegen ${kernels})
