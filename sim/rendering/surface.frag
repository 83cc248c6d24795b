#version 330 core
// Replaces pyrender's mesh.frag, which takes a CPU four times as long and has no ambient occlusion.

struct Material { sampler2D base_color_texture; vec3 emissive_factor; };

uniform Material material;
uniform sampler2D sun_depths, sky_depths;  // shadow maps; the sky's is seen from straight above
uniform mat4 sun_matrix, sky_matrix;
uniform vec3 cam_pos, target;
uniform float shadow_radius;
// The fields of `Lighting`.
uniform vec3 sun_direction, sun_colour, sky_colour, lamp_position, lamp_colour;
uniform float covered_sky_fraction, uv_intensity;

in vec3 frag_position, frag_normal;
in vec2 uv_0;  // texture coordinates
in vec2 uv_1;  // gloss and metalness
in vec4 color_multiplier;
out vec4 frag_color;

// Returns the lit fraction of four shadow-map samples around `position`, whose distance and direction `offset` sets.
// Shadows fade out towards the border of the map.
float sample_visibility(sampler2D depths, mat4 light_matrix, vec3 position, vec2 offset) {
    vec3 p = (light_matrix * vec4(position, 1)).xyz * 0.5 + 0.5;
    vec2 cross_offset = 0.5 * vec2(-offset.y, offset.x);
    vec4 occluder_depths = vec4(
        textureLod(depths, p.xy + offset, 0).r, textureLod(depths, p.xy - offset, 0).r,
        textureLod(depths, p.xy + cross_offset, 0).r, textureLod(depths, p.xy - cross_offset, 0).r);
    vec3 off_centre = abs(p - 0.5);
    float fade = smoothstep(0.42, 0.48, max(max(off_centre.x, off_centre.y), off_centre.z));
    return mix(dot(step(p.z, occluder_depths), vec4(0.25)), 1.0, fade);
}

void main() {
    vec3 to_camera = normalize(cam_pos - frag_position);
    vec3 normal = normalize(frag_normal);
    normal = dot(normal, to_camera) < -0.2 ? -normal : normal;
    vec3 albedo = min(texture(material.base_color_texture, uv_0).rgb * color_multiplier.rgb, 1.0);
    albedo *= albedo;  // decodes a gamma of 2
    float gloss = uv_1.x;
    float metalness = uv_1.y;

    // Each pixel of a 4 by 4 tile samples in another direction, and the lens's blur averages them.
    float angle = 3.14159 * fract(dot(gl_FragCoord.xy, vec2(0.25, 0.5625)));
    vec2 dither = vec2(cos(angle), sin(angle));
    float sun_visibility = sample_visibility(
        sun_depths, sun_matrix, frag_position + normal * shadow_radius * 0.012, dither * 0.004);
    float sky_visibility = sample_visibility(
        sky_depths, sky_matrix, frag_position + shadow_radius * vec3(0.035 * normal.xy, 0.006), dither * 0.016);

    vec3 to_lamp = lamp_position - frag_position;
    vec3 target_to_lamp = lamp_position - target;
    float lamp_irradiance = min(dot(target_to_lamp, target_to_lamp) / dot(to_lamp, to_lamp), 3.0)
        * max(dot(normal, normalize(to_lamp)), 0.0);
    vec3 sunlight = sun_colour * sun_visibility * max(dot(normal, sun_direction), 0.0);
    vec3 skylight = sky_colour * mix(covered_sky_fraction, 1.0, sky_visibility);
    vec3 lamplight = lamp_colour * lamp_irradiance * mix(covered_sky_fraction, 1.0, sky_visibility);

    // Schlick's approximations of the specular lobe and of the Fresnel term.
    float shininess = 4.0 + 120.0 * gloss * gloss;
    float cos_half = max(dot(normal, normalize(to_camera + sun_direction)), 0.0);
    float specular = gloss * cos_half / (shininess - shininess * cos_half + cos_half);
    float grazing = 1.0 - abs(dot(normal, to_camera));
    grazing *= grazing;
    float sky_reflection = mix(0.04 + 0.5 * grazing * grazing, 0.5 + 0.5 * reflect(-to_camera, normal).z, metalness);

    vec3 radiance = albedo * (1.0 - 0.6 * metalness) * (skylight * (0.7 + 0.3 * normal.z) + sunlight + lamplight)
        + mix(vec3(1), albedo, metalness) * (sunlight * specular + skylight * gloss * sky_reflection)
        + material.emissive_factor * uv_intensity * (lamp_irradiance + 0.15) * (0.6 + dot(albedo, vec3(0.2)));
    frag_color = vec4(sqrt(radiance), 1);
}
