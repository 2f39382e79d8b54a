// Value noise from a sine hash, cells, octaves as an argument, and names that the renderer's own shaders use too.
#define PI 3.14159265
float saturate(float x) { return clamp(x, 0., 1.); }
float hash(vec2 p) { return fract(sin(dot(p, vec2(12.9898, 78.233))) * 43758.5453); }
float noise(in vec2 p) {
	vec2 i = floor(p), f = fract(p);
	f = f*f*(3.-2.*f);
	return mix(mix(hash(i), hash(i+vec2(1,0)), f.x), mix(hash(i+vec2(0,1)), hash(i+1.), f.x), f.y);
}
float fbm(vec2 p, int octaves) {
	float v = 0., a = .5;
	for (int i = 0; i < octaves; i++, a *= .5) { v += a*noise(p); p = mat2(1.6,1.2,-1.2,1.6)*p; }
	return v;
}
float cells(vec2 p) {
	float d = 8.;
	for (int y=-2; y<=2; y++) for (int x=-2; x<=2; x++) {
		vec2 g = floor(p) + vec2(x,y);
		d = min(d, distance(p, g + vec2(hash(g), hash(g+7.))));
	}
	return d;
}
vec3 palette(float t) { return vec3(.4,.24,.12) + vec3(.16,.11,.06)*cos(PI*(t + vec3(0,.05,.1))); }

void material(Point frame, inout Material m) {
	vec2 p = frame.position.xz + frame.position.y*vec2(.7,.3);
	float rings = .5 + .5*sin(9.*p.x + 8.*fbm(p*vec2(1,.3), 8));
	m.base_color = palette(rings) * (.9 + .2*fbm(p*vec2(40,3), 5)) * saturate(.6 + 2.*cells(p));
	m.roughness = .5 + .1*rings;
	m.metallic = 0.;
	m.occlusion = sqrt(saturate(float(abs(rings)) + float(int(rings > .5))));
}
