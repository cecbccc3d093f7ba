"""What the parts of one shader share: names, uniforms and fault sites."""

from __future__ import annotations

from collections.abc import Iterable

from playground.compiler.diagnostics import Span
from playground.compiler.ir import LaunchValue, Type, nodes as ir
from playground.compiler.ir.text import Names
from playground.devices.emission import identifier, value_name
from playground.devices.protocol import Site
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.spelling import library

# The names that a user's variable cannot keep in WGSL.
_KEYWORDS = """
alias break case const const_assert continue continuing default diagnostic discard else enable false
fn for if let loop override requires return struct switch true var while
"""
_RESERVED_WORDS = """
NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
binding_array cast catch class co_await co_return co_yield coherent column_major common compile
compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype delete
demote demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough
filter final finally friend from fxgroup get goto groupshared highp impl implements import inline
instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut mutable
namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null
nullptr of operator package packoffset partition pass patch pixelfragment precise precision premerge
priv protected pub public readonly ref regardless register reinterpret_cast require resource
restrict self set shared sizeof smooth snorm static static_assert static_cast std subroutine super
target template this thread_local throw trait try type typedef typeid typename typeof union unless
unorm unsafe unsized use using varying virtual volatile wgsl where with writeonly yield
"""
# Legal as names, but a global of that name would hide the meaning that generated code relies on.
_PREDECLARED = """
array atomic bool f16 f32 f64 i32 i64 u32 u64 ptr vec2 vec3 vec4 function private workgroup uniform
storage read read_write abs all any atomicAnd atomicExchange atomicLoad atomicOr atomicStore bitcast
ceil clamp countLeadingZeros exp exp2 extractBits floor fma inverseSqrt max min round select sqrt
storageBarrier trunc workgroupBarrier workgroupUniformLoad atomicAdd atomicSub atomicMin atomicMax
atomicCompareExchangeWeak countOneBits subgroupAdd subgroupMin subgroupMax subgroupInclusiveAdd
subgroupExclusiveAdd insertBits atomicXor sign subgroupBallot subgroupShuffle
"""
_GENERATED = """
main params Params fault Fault report this_thread thread_number any_in_block votes vote_result
thread_idx block_idx global_idx own_zero
"""
_RESERVED = frozenset((_KEYWORDS + _RESERVED_WORDS + _PREDECLARED + _GENERATED).split())


def _legalise(name: str) -> str:
    name = identifier(name)
    return f"v{name}" if name == "_" or name.startswith("__") else name


# The uniforms that every shader has, before those of its kernel.
HEADER = ("first_block", "end_block", "launch_number", "zero")


def function_text(name: str, signature: str, lines: Iterable[str]) -> str:
    return "\n    ".join([f"fn {name}{signature} {{", *lines]) + "\n}"


class Symbols:
    def __init__(self, features: Features, span: Span) -> None:
        self.span = span  # for the nodes that the emitter makes itself
        self.features = features
        self.names = Names(_RESERVED | library(features).keys(), _legalise)
        self._members = Names(_RESERVED | set(HEADER), _legalise)
        self.values: dict[LaunchValue, str] = {}
        self.sites: list[Site] = []
        self.needs_own_zero = False  # a zero that the driver takes to differ from thread to thread

    def name(self, thing: ir.Variable | ir.Array) -> str:
        return self.names.of(thing, thing.name)

    def uniform(self, node: LaunchValue) -> str:
        member = self.values.setdefault(node, self._members.of(node, value_name(node)))
        return f"(params.{member} != 0)" if node.type is Type.BOOL else f"params.{member}"

    def site(self, node: Site) -> str:
        self.sites.append(node)
        return f"{len(self.sites)}u"
