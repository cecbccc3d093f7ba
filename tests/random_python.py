"""Writes random Python around the language's names: part of it sense, and part of it nonsense."""

import enum
import functools
import math
import operator
import re
import types
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import playground as pg


class Point(NamedTuple):
    re: float
    im: np.float32 = 1

    def __add__(self, other):
        return Point(self.re + other.re, self.im + other.im)

    def __getitem__(self, k):
        return self.re * k

    def __lt__(self, other):
        return self.re < other

    def scaled(self, by=2):
        return Point(self.re * by, self.im)

    @property
    def size(self):
        return abs(self.re)

    @staticmethod
    def origin():
        return Point(0, 0)

    @classmethod
    def both(cls, value):
        return cls(value, value)


@dataclass
class Body:
    mass: float
    at: tuple = (0, 1)
    tag: int = field(default=3, kw_only=True)

    def __call__(self, k):
        return self.mass + k

    def __neg__(self):
        return Body(-self.mass)

    def grow(self):
        self.mass += 1


@dataclass(frozen=True)
class Guarded:
    re: int

    def __post_init__(self):
        pass


class Colour(enum.IntEnum):
    RED = 1


def helper(a, b=1):
    return a


def early(a, /, *, b=2):
    if a:
        return b
    return a


def nothing(a=None):
    pass


def spread(*items, **named):
    return items


def endless(a):
    return endless(a)


# Each is both a global and, in turn, the argument `p`.
ODDITIES = [
    *((1, 0.5), (), ((1, 2), (3, 4)), ((1,), 2), [1, 2], [], [[1], [2, 3]], None, True, 2.5, -3),
    *(2**40, 2**64 - 1, 2**80, math.nan, 1j, "f32", b"ab", {"re": 1}, {1}, range(3), slice(2), ...),
    *(np.float16(2), np.uint64(3), np.bool_(True), np.longdouble(1), np.dtype("f2"), np.str_("a")),
    *(np.zeros(()), np.zeros(0), np.ones(4, "u1"), np.ones(4, "?"), np.ones(4, "c8")),
    *(np.ones((4, 4), "f2").T, np.broadcast_to(np.int64(1), (4,)), np.ones(4, ">i2")),
    *(np.array(["a"]), np.zeros(2, "i4,f4"), Point(1, 2.5), Point((1, 2), 0), Point("a", None)),
    *(Body(1.5), Body(np.ones(4)), Guarded(1), Colour.RED, Fraction(1, 2), object(), operator.neg),
    *(types.SimpleNamespace(re=1, size=2), functools.partial(helper, 1), Point(1, 2).scaled),
]
GLOBALS = {
    **{thing.__name__: thing for thing in (Point, Body, Guarded, Colour, replace, operator)},
    **{thing.__name__: thing for thing in (helper, early, nothing, spread, endless)},
    **{f"g{number}": oddity for number, oddity in enumerate(ODDITIES)},
    "twice": lambda a: a + a,
    "pg": pg,
}


def _forms(text):
    return [form.strip() for form in re.split(r"\n|  +", text) if form.strip()]


# `$name` stands for one of that rule's forms. The first form of a rule ends the recursion.
SENSE = {
    "number": _forms("""
        y[i]  $integer  w  0.5  x[i, $place]  x.flat[$place]  $vector[$place]  $vector.x
        $struct.re  $struct.size  ($number $arithmetic $number)  $maths($number)  -$number
        ($number if $test else $number)  dot($vector, $vector)  ($vector @ $vector)  sum($vector)
        subgroup.$reduction($number)  subgroup.$shuffle($number, $place)  helper($number)
        random.uniform($integer, $integer)  random.normal(n, (i, $integer))  $type($number)
        atomic.$update(y, $place, $number)  early($number, b=$number)  Body($number)($number)
        max($number, $number)  clamp($number, 0, $number)  where($test, $number, $number)
    """),
    "integer": _forms("""
        i  n  1  0  -1  7  k  counts[$place]  subgroup.lane  len($vector)  int($number)  $test
        ($integer $arithmetic $integer)  ($integer $bitwise $integer)  $integer.bit_count()
        atomic.$update(counts, $place, $integer)  atomic.cas(counts, $place, $integer, $integer)
        subgroup.ballot($test)  round($number)  math.floor($number)  x.shape[1]  u8($number)
    """),
    "place": _forms("0  i  1  (i % 2)  ($integer % 2)"),
    "test": _forms("""
        (i < 2)  ($number $comparison $number)  (not $test)  ($test and $test)  ($test or $test)
        any($vector < $number)  subgroup.any($test)  subgroup.all($test)  True  (p is None)
        ($integer in (1, $integer))  (0 < $number <= $number)  ($struct < $number)
    """),
    "vector": _forms("""
        v  vec($number, $number)  vec($number, width=2)  load(y, $place, 2)  $vector[::-1]
        load(x, (i, $place), 2)  load(x.flat, $place, 2)  ($vector $arithmetic $vector)
        ($vector $arithmetic $number)  $maths($vector)  $type($vector)  vec($vector, $vector)[:2]
        where($vector < $number, $vector, $number)  subgroup.$reduction($vector)
        ($vector if $test else $vector)  ($vector > $number)  helper($vector)
    """),
    "struct": _forms("""
        z  Point($number, $number)  Point(re=$number)  ($struct + $struct)  $struct.scaled($number)
        $struct._replace(im=$number)  Point.origin()  Point.both($number)  helper($struct)
        ($struct if $test else $struct)  subgroup.$shuffle($struct, $place)
    """),
    "shown": _forms("""
        i  $number  $vector  $struct  'a'  thread_idx  x.shape  y.dtype  f'{$number:$spec}'
        f'{$vector:$spec} {$struct!r}'  f'{$number=}'
    """),
    "spec": _forms(".2f  >8  d  +.1e  x  {n}  {4}  ,  s  c  9999"),
    "array": _forms("y  x[i]  x.flat  counts  s  own"),
    "type": _forms("f32  f16  f64  i8  i32  i64  u16  u32  u64  bool  y.dtype  np.float16  float"),
    "arithmetic": _forms("+  -  *  /  //  %  **  +  *"),
    "bitwise": _forms("&  |  ^  <<  >>"),
    "comparison": _forms("<  <=  >  >=  ==  !="),
    "maths": _forms("abs  exp  sqrt  floor  sign  np.square  math.tanh  twice  isnan"),
    "reduction": _forms("sum  min  max  prefix_sum  broadcast"),
    "shuffle": _forms("shuffle  shuffle_xor  shuffle_up  shuffle_down  broadcast"),
    "update": _forms("add  sub  min  max  exch  add  and_  or_  xor"),
    "items": _forms("range(2)  range($integer)  unroll(range(2))  $vector  ($number, 1)  y  x[i]"),
    "statement": [
        *_forms("""
            y[i] = $number  w = $number  k = $integer  v = $vector  z = $struct  w, k = $vector
            $array[$place] $arithmetic= $number  v[$place] = $number  v.y $arithmetic= $number
            v $arithmetic= $vector  w, _ = $struct  w: $type = $number
            store($array, $place, $vector)  atomic.$update($array, $place, $number)
            print($shown, $shown)  assert $test, $shown  print($shown, sep='', end='')  assert $test
            barrier()  b.mass += $number  b.at = $vector  b = replace(b, mass=$number)  b = -b
            x.flat[$place] = $number  w = y[i] = $number  w = $array[$place]  return  break
            continue  pass
        """),
        *["if $test:\n$block", "if $test:\n$block\nelse:\n$block", "while $test:\n$block"] * 2,
        *["for k in $items:\n$block", "for w in $items:\n$block"] * 2,
    ],
}
ANYTHING = {
    "any": _forms("""
        i  $atom  $atom  $atom  $atom  $number  $vector  $struct  $array  $global  $global
        $function($arguments)  $function($arguments)  $function($arguments)  $function($arguments)
        $any($arguments)  $any.$attribute  $any.$attribute  $any.$attribute($arguments)
        ($any $operator $any)  ($any $operator $any)  $any[$index]  $any[$index]  (-$any)  (+$any)
        (~$any)  (not $any)  ($any if $any else $any)  ($any, $any)  ($any,)  [$any, $any]
        (*$any, $any)  ($any < $any < $any)  f'{$any}'  f'{$any!r:$spec}'  f'{$any:{$any}}'  $rare
    """),
    "rare": _forms("""
        (w := $any)  (lambda a: $any)  (lambda: $any)()  {$any: $any}  {**$any}  {$any}
        (yield $any)  [$any for a in $any]  {$any for a in $any}  {a: $any for a in $any}
        (yield from $any)  ($any for a in $any if $any)  (await $any)
    """),
    "atom": _forms("""
        x  y  i  v  w  z  b  n  p  p  p  s  own  counts  0  1  2  4  (-1)  2.5  True  None  'f32'
        ()  b'a'  1j  1e999  (2**63)  (-2**70)  (2**31)  ...  x.shape  x[i]  x.flat  index()
        range(3)  np  math  thread_idx  block_dim  atomic  subgroup  random  u32(i)  f16(w)  i64(i)
        nope  $type  $function  (i, 0)  subgroup.size  global_idx.y  Comptime  pg  Colour
    """),
    "global": [f"g{number}" for number in range(len(ODDITIES))],
    "function": _forms("""
        vec  vec  load  store  dot  print  atomic.$update  atomic.cas  subgroup.$reduction
        subgroup.$shuffle  subgroup.any  subgroup.ballot  random.uniform  random.normal  $type
        $maths  pow  min  max  sum  any  all  len  int  round  range  unroll  shared  local  bitcast
        where  clamp  divmod  fma  barrier  index  math.floor  math.log  np.iinfo  np.finfo  np.clip
        np.add  np.dot  operator.mul  operator.getitem  pg.vec  helper  early  nothing  spread
        endless  Point  Body  Guarded  replace  z._replace  z.scaled  Point.scaled  b.grow  str  zip
        isinstance  tuple
    """),
    "arguments": [
        *_forms("$any  $any  $any  $any, $any  $any, $any  $any, $any, $any  *$any  $any, *$any"),
        *_forms("$array, $any, $any  $array, $place, $any  $array, $any, 2  $number, $any"),
        *_forms("$keyword=$any  $any, $keyword=$any  $any, $keyword=$any  $any, **$any"),
        *("$any, $any, $any, $any", ""),
    ],
    "keyword": _forms("""
        width  sep  end  file  flush  exclusive  lane  when  b  re  im  mass  tag  dtype  shape  v
        index  seed  counter  key  default  start  self  call
    """),
    "attribute": _forms("""
        x  y  z  w  xy  re  im  mass  at  size  shape  ndim  dtype  kind  flat  T  max  eps  lane
        add  sum  bit_count  bit_length  scaled  origin  both  grow  _replace  _fields  __class__
        RED  __add__  __name__  real  count  pi
    """),
    "index": _forms("$any  $any  $any, $any  $any:$any  ::$any  :  *$any  ..., $any  $place"),
    "operator": _forms("""
        $arithmetic  $arithmetic  $bitwise  $comparison  @  is  is not  in  not in  and  or
    """),
    "target": _forms("""
        w  v  z  b  k  p  x  n  i  fresh  $any[$index]  $any.$attribute  v[$any]  y[$any]
        v.$attribute  b.$attribute  z.$attribute  b.at[$any]  $target, $target  [$target, *$target]
        ($target,)
    """),
    "pattern": _forms("_  1  None  [a, *_]  {'a': a}  Point(re=a)  (1 | 2) as a"),
    "odd_statement": [
        *_forms("""
            $any  $function($arguments)  $function($arguments)  y[i] = $any  y[i] = $any  w = $any
            $target = $any  $target = $any  $target = $target = $any  $target $arithmetic= $any
            $target $bitwise= $any  $target @= $any  $target: $any = $any  $target: $any
            assert $any, $any  print($any)  print($any)  return $any  del $target  raise $any
            import math  from math import pi  global g0  fresh = $any; y[i] = fresh
        """),
        *("if $any:\n$block\nelif $any:\n$block", "for $target in $any:\n$block") * 2,
        *("while $any:\n$block", "while $any:\n$block\nelse:\n$block", "$definition"),
        "for k in $items:\n$block\nelse:\n$block",
    ],
    "definition": [
        "def inner(a=$any):\n    nonlocal n\n$block",
        "class Inner:\n$block",
        "with $any as w:\n$block",
        "try:\n$block\nexcept $any:\n$block\nfinally:\n$block",
        "try:\n$block\nexcept* $any:\n$block",
        "match $any:\n    case $pattern:\n        pass",
        "async def inner():\n    async for a in $any:\n        await a",
        "async def inner():\n    async with $any:\n        pass",
    ],
}
RULES = SENSE | ANYTHING
SIGNATURES = [
    *["x, y, counts, n, p"] * 40,
    *["x, y, counts, n: Comptime[int], p: Comptime"] * 10,
    *("x, y, /, counts, n, p, *, q=1", "x, y, counts, n, *p", "x, y, counts, n, p, **q"),
    *("x: 'nope', y: np.ndarray, counts, n: float, p: Comptime[str]", "x, y, counts, n, p, q=[]"),
]
LOCALS = {
    "k": "k = 0",
    "w": "w = y[i]",
    "v": "v = vec(y[i], 2)",
    "z": "z = Point(y[i], 2)",
    "b": "b = Body(y[i])",
    "s": "s = shared(4, f32)",
    "own": "own = local(4, i32)",
}
_EXPRESSIONS = ("number", "integer", "place", "test", "vector", "struct", "array", "shown", "items")
_STAND_INS = {**dict.fromkeys(_EXPRESSIONS, "any"), "statement": "odd_statement"}


class Writer:
    def __init__(self, choose):
        self.choose = choose
        # The first mistake hides all others, so most texts have few.
        self.nonsense = choose.choice([0, 0.03, 0.1, 0.3])

    def function(self):
        first = "$odd_statement" if self.choose.random() < 0.5 else "$statement"
        body = self.expand(first, 0) + self.expand("\n$statement", 1) * self.choose.randrange(2)
        used = [name for name in LOCALS if re.search(rf"(?<![\w.']){name}\b", body)]
        lines = ["i = index()", *(LOCALS[name] for name in used), body]
        lines += [f"y[i] += {name}" for name in used if name in "kw"]
        head = f"def kernel({self.choose.choice(SIGNATURES)}):"
        return "\n".join([head, _indented("\n".join(lines)), ""])

    def expand(self, form, depth):
        return re.sub(r"\$([a-z_]+)", lambda match: self.rule(match[1], depth), form)

    def rule(self, name, depth):
        choose = self.choose
        if name == "block":
            lines = [self.rule("statement", depth) for _ in range(choose.randint(1, 2))]
            return _indented("\n".join(lines))
        if choose.random() < self.nonsense:
            name = _STAND_INS.get(name, name)
        forms = RULES[name]
        if depth > choose.randint(2, 4):
            forms = [form for form in forms if "$" not in form] or forms[:1]
            forms = RULES["atom"] if name == "any" else forms
        return self.expand(choose.choice(forms), depth + 1)


def _indented(text):
    return "\n".join(f"    {line}" for line in text.split("\n"))
