#pragma once
vec3 highlight(vec3 c) { return 1. + 3. * pow(c, vec3(2.2)); }
