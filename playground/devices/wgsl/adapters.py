"""What an adapter allows: the features that shaders may use, its limits, and its description."""

from __future__ import annotations

from playground.compiler.ir import SUBGROUP_SIZE
from playground.devices.protocol import Hardware, Limits
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.driver import BROWSER_API, Adapter

_FEATURES = ("shader-f16", "shader-f64", "shader-int64", "subgroup", "shader-float32-atomic")
_WEBGPU = Limits(256, (256, 256, 64), 16 << 10, array_bytes=128 << 20, bindings=8)
_LIMITS = {
    "threads in a block": "max-compute-invocations-per-workgroup",
    "shared bytes in a block": "max-compute-workgroup-storage-size",
    "bytes in one array": "max-storage-buffer-binding-size",
    "storage buffers": "max-storage-buffers-per-shader-stage",
}


def choose_features(adapter: Adapter) -> tuple[Features, list[str]]:
    """What shaders for this adapter may use, and the features to ask it for."""
    names: list[str] = []

    def use(feature: str, wanted: bool = True) -> bool:
        names.extend([feature] if wanted and feature in adapter.features else [])
        return feature in names

    int64 = use("shader-int64")
    features = Features(
        int64=int64,
        float64=use("shader-f64", int64),
        float16=use("shader-f16"),
        float_atomics=use("shader-float32-atomic"),
        atomics64=use("shader-int64-atomic-all-ops", int64),
        # Hand-written shaders may use them whatever their size.
        subgroups=use("subgroup") and adapter.subgroup_size == SUBGROUP_SIZE,
        exact_components=adapter.api == "Vulkan",
        # Microsoft's FXC does, and Metal is always asked for fast maths.
        flips_comparisons=adapter.api not in ("Vulkan", "OpenGL"),
        indexes_vectors=not adapter.uses_fxc,
        simulates_loops=adapter.uses_fxc,
        glsl_layouts=adapter.api == "OpenGL",
        standard=adapter.api == BROWSER_API,
    )
    return features, names


def identify(adapter: Adapter) -> Hardware:
    return Hardware(f"{adapter.name}, {adapter.api}", adapter.type == "CPU")


def limits_of(adapter: Adapter) -> Limits:
    """A device is opened with all of its adapter's limits."""
    limits = adapter.limits
    x, y, z = (limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
    threads = limits["max-compute-invocations-per-workgroup"]
    shared = limits["max-compute-workgroup-storage-size"]
    largest = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])
    bindings = limits["max-storage-buffers-per-shader-stage"]
    return Limits(threads, (x, y, z), shared, largest // 16 * 16, _WEBGPU, bindings)


def describe(adapter: Adapter, chosen: Hardware | None) -> tuple[str, dict[str, str]]:
    hardware = identify(adapter)
    names = [name for name in (*_FEATURES, "timestamp-query") if name in adapter.features]
    facts = {
        "kind": "software adapter" if hardware.software else adapter.type,
        "driver": adapter.description or "unknown",
        "features": ", ".join(names) or "none",
        **{label: f"{adapter.limits[key]:,}" for label, key in _LIMITS.items()},
    }
    return f"Adapter: {hardware.name}{' (in use)' * (hardware == chosen)}", facts
