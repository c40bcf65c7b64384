"""Routines: functions that exist only inside the kernels that call them.

Numba optimises each function and makes its machine code, and does both again in every caller, and
in every caller's caller. It also compiles a function anew for each literal number that it is given.
A routine is instead kept as LLVM code, which only the kernel at the top optimises and assembles.
That halves the time to compile.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler, errors
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typed_passes import NopythonRewrites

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
        """Load only the variables in which Numba keeps the Python constants, as for `print`."""
        variables = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if "NumbaEnv" in variable.name:
                copy = ir.GlobalVariable(variables, cgutils.voidptr_t, variable.name)
                copy.linkage, copy.initializer = "common", cgutils.voidptr_t(None)
        self._codegen._add_module(llvm.parse_assembly(str(variables)))
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Pipeline(compiler.Compiler):
    """Numba's usual steps, less the one that fuses whole-array arithmetic. Kernels have loops."""

    def define_pipelines(self) -> list[Any]:
        (steps,) = super().define_pipelines()
        steps.passes = [step for step in steps.passes if step[0] is not NopythonRewrites]
        return [steps]


class _RoutinePipeline(Pipeline):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _RoutineLibrary(function.__qualname__)
        return super().compile_extra(function)


class Routine(CPUDispatcher):
    """A function that only kernels call. Unless it `allocates`, it counts no references."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        options = {"nopython": True, "no_cpython_wrapper": True, "forceinline": True}
        super().__init__(function, {}, OPTIONS | options | {"_nrt": allocates}, _RoutinePipeline)

    def __call__(self, *args: Any, **kws: Any) -> NoReturn:
        raise TypeError(f"{self.py_func.__name__} is a routine, so only a kernel can call it.")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once for any number, and for a literal one only if the routine needs that."""
        general = tuple(map(types.unliteral, args)), {k: types.unliteral(x) for k, x in kws.items()}
        try:
            return super().get_call_template(*general)
        except errors.NumbaError:
            return super().get_call_template(args, kws)
