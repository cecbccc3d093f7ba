"""Compiles host code with LLVM, runs it, and answers its requests."""

from __future__ import annotations

import ctypes
import hashlib
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from playground.compiler.diagnostics import Span
from playground.compiler.ir import OPS, Number, Type, nodes as ir
from playground.devices import background, host_memory
from playground.devices.disk import CodeStore
from playground.programs import llvm_emitter as cells
from playground.programs.executable import MAX_ARGUMENTS, Environment, Executable, External
from playground.programs.llvm_emitter import Module, Request
from playground.programs.memory import stack_overflow

# It keeps the interpreter's lock, and raises the exception that the code has left set.
_ENTRY = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
_MAILBOX = 8 * cells.MAILBOX


def prepare(executable: Executable) -> Callable[[Environment], None]:
    module = Module(executable)
    engine = background.wait(background.in_background(partial(_load, module.text)))
    return partial(_run, module, engine)


def _load(text: str) -> Any:
    import llvmlite

    from playground.devices.cpu import jit

    host_memory.require_to_compile()
    key = hashlib.sha256(f"{llvmlite.__version__} {jit.processor()} {text}".encode()).hexdigest()
    if not (code := (store := CodeStore("programs")).read(key)):
        store.write(key, code := jit.emit([text]))
    return jit.load(code)


def _run(module: Module, engine: Any, environment: Environment) -> None:
    context = (ctypes.c_uint64 * (cells.MAILBOX + MAX_ARGUMENTS))()
    answers = {n: _answer(each, context, environment) for n, each in module.requests.items()}

    def handle() -> None:
        request, span = context[cells.REQUEST], module.sites[context[cells.SITE]]
        if request in answers:
            answers[request](span)
        elif request == cells.ACCESS:
            pointer, size, write = context[cells.MAILBOX : cells.MAILBOX + 3]
            environment.access(pointer, size, bool(write), span)
        elif request != cells.POLL:
            raise stack_overflow(span, too_deep=request == cells.TOO_DEEP)

    context[cells.TABLE] = environment.memory.rows.ctypes.data
    context[cells.STACK] = environment.memory.stack_address
    context[cells.CALL] = _address(ctypes.pythonapi.PyObject_CallNoArgs)
    context[cells.RELEASE] = _address(ctypes.pythonapi.Py_DecRef)
    context[cells.HANDLER] = id(handle)
    _ENTRY(engine.get_function_address(cells.ENTRY))(ctypes.addressof(context))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _answer(request: Request, context: Any, environment: Environment) -> Callable[[Span], None]:
    values = struct.Struct("=" + "".join(map(_code, request.types)))
    result, serve = request.result, _server(request.node, environment)

    def answer(span: Span) -> None:
        given = serve(span, *values.unpack_from(context, _MAILBOX))
        if result:
            struct.pack_into(_code(result), context, _MAILBOX, result.convert(given))

    return answer


def _code(type: Type) -> str:
    return "d" if type.is_float else "q" if type.is_signed else "Q"


def _server(node: ir.Node, environment: Environment) -> Callable[..., Any]:
    def compute(_: Span, *operands: Number) -> Number:
        if isinstance(node, ir.Apply):
            return OPS[node.op].evaluate(node.operands[0].type, *operands)
        return operands[0]  # a cast, which the answer's conversion does

    match node:
        case ir.Call(External() as external):
            return partial(environment.call, external)
        case ir.Fault():
            return partial(environment.fault, node)
    return compute
