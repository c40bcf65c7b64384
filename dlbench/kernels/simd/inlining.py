"""Routines: functions that exist only inside the kernels that call them.

Numba optimises each function and makes its machine code, and does both again in every caller, and
in every caller's caller. It also compiles a function anew for each literal number that it is given.
A routine is instead kept as LLVM code, which only the kernel at the top optimises and assembles.
That halves the time to compile.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typed_passes import NopythonRewrites
from numba.extending import intrinsic

OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
"""How Numba compiles kernels and routines alike."""


class KernelLibrary(codegen.JITCodeLibrary):
    """Numba's holder of a function's LLVM code, without passes over mere declarations."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _RoutineLibrary(KernelLibrary):
    """LLVM code that can be linked into a caller, but is never run by itself."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Only tidy the code, so that its callers have less of it to copy."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(compiler.Compiler):
    """Numba's usual steps, less the one that fuses whole-array arithmetic. Kernels have loops."""

    def define_pipelines(self) -> list[Any]:
        (steps,) = super().define_pipelines()
        steps.passes = [step for step in steps.passes if step[0] is not NopythonRewrites]
        return [steps]


def _compile(function: Callable[..., Any], allocates: bool, kinds: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    cpu_target.options.parse_as_flags(
        flags, OPTIONS | {"nopython": True, "_nrt": allocates, "forceinline": True}
    )
    flags.no_compile = flags.no_cpython_wrapper = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _RoutineLibrary(function.__qualname__)
    return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library, Pipeline)


def inlined(function: Callable[..., Any], allocates: bool) -> Any:
    """Return an intrinsic that stands for `function`, which is its `py_func`."""
    parameters = inspect.signature(function)
    compiled = functools.cache(functools.partial(_compile, function, allocates))

    @functools.wraps(function)
    def typed(typing: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = parameters.bind(*args, **kwargs).arguments
        kinds = tuple(
            types.unliteral(given[name]) if name in given else types.Omitted(parameter.default)
            for name, parameter in parameters.parameters.items()
        )
        result = compiled(kinds)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([result.library])
            return context.call_internal(builder, result.fndesc, signature, values)

        return result.signature, emit

    first = inspect.Parameter("typing", inspect.Parameter.POSITIONAL_ONLY)
    typed.__signature__ = inspect.Signature([first, *parameters.parameters.values()])  # type: ignore[attr-defined]
    stand_in = intrinsic(typed)
    stand_in.py_func = function
    return stand_in
