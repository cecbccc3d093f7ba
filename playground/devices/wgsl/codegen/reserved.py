"""The names that a user's variable cannot keep in WGSL."""

from playground.devices.emission import identifier

_KEYWORDS = """
alias break case const const_assert continue continuing default diagnostic discard else enable false
fn for if let loop override requires return struct switch true var while
"""
_SET_ASIDE = """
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
_OURS = """
main params Params fault Fault report this_thread thread_number any_in_block votes vote_result
thread_idx block_idx global_idx own_zero
"""
RESERVED = frozenset((_KEYWORDS + _SET_ASIDE + _PREDECLARED + _OURS).split())


def legalise(name: str) -> str:
    name = identifier(name)
    return f"v{name}" if name == "_" or name.startswith("__") else name
