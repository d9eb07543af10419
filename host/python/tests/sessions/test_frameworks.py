"""The adapters, each with its real framework and a model that follows a script."""

import asyncio
import os

import pytest

pytestmark = pytest.mark.only_on_linux("the frameworks are installed only there")

# Otherwise DSPy's client for models would fetch a list of prices.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"


def test_a_smolagents_agent_calls_tools_recovers_from_an_error_and_answers():
    import smolagents
    from wexec.smolagents import Executor

    @smolagents.tool
    def price(item: str) -> float:
        """Looks up a price.

        Args:
            item: What to look up.
        """
        return {"tea": 3.5}[item]

    class Scripted(smolagents.Model):
        codes = iter(
            [
                "import inspect\nprint(inspect.signature(price))\ntotal = cups * price(item='tea')\niter([])",
                "print('asking')\nprice('milk')",
                "try:\n    final_answer({'total': total})\nexcept Exception:\n    print('caught')",
            ]
        )

        def generate(self, messages, **_):
            return smolagents.ChatMessage(role="assistant", content=f"<code>\n{next(self.codes)}\n</code>")

    with smolagents.CodeAgent(tools=[price], model=Scripted(), executor=Executor(), verbosity_level=0) as agent:
        assert agent.run("What do they cost?", additional_args={"cups": 2}) == {"total": 7.0}
    first, second, _ = agent.memory.steps[1:]
    assert "(item: str)" in first.observations and "<list_iterator object" in first.observations
    assert "asking" in second.observations and "KeyError: 'milk'" in str(second.error)


def test_a_dspy_module_calls_tools_recovers_from_errors_and_submits():
    import dspy
    from dspy.utils.dummies import DummyLM
    from wexec.dspy import Interpreter

    def price(item: str) -> float:
        """Looks up a price."""
        return {"tea": 3.5}[item]

    codes = ["total = sum(map(price, order.split()))\nprint(total)", "print(", "price('milk')", "SUBMIT(total=total)"]
    with dspy.context(lm=DummyLM([{"plan": "next", "code": code} for code in codes])):
        result = dspy.RLM("order -> total: float", tools=[price], interpreter_factory=Interpreter)(order="tea tea")
    assert result.total == 7.0
    outputs = [it["output"] for it in result.trajectory]
    assert outputs[0] == "7.0\n" and "SyntaxError" in outputs[1] and "KeyError: 'milk'" in outputs[2]


def test_the_dspy_interpreter_keeps_the_contract(pool):
    from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreter, CodeInterpreterError, FinalOutput
    from wexec.dspy import Interpreter

    async def double(n):
        return await asyncio.sleep(0, 2 * n)

    interpreter = Interpreter(pool=pool)
    assert isinstance(interpreter, CodeInterpreter) and interpreter.execute("x = n", {"n": 2}) is None
    interpreter.tools["double"] = double
    assert interpreter.execute("SUBMIT(double(n=x))") == FinalOutput({"output": 4})
    del interpreter.tools["double"]
    for code, error in [("double(1)", CodeExecutionError), ("eval('(')", CodeExecutionError), ("if x", SyntaxError)]:
        with pytest.raises(error):
            interpreter.execute(code)
    interpreter.shutdown()
    with pytest.raises(CodeInterpreterError, match="shut down"):
        interpreter.execute("x")
