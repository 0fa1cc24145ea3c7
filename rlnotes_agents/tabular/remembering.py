"""The base of a rule that keeps a learned model, which outlasts episodes and goes into checkpoints."""

from typing import Any

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.learned_model import LearnedModel, Memory


class RememberingAgent(TabularAgent):
    _model: LearnedModel | None = None

    def rule_memory(self) -> Memory:
        self._model = self._model or LearnedModel(self.q_table.shape)
        return self._model.memory

    def notice_new_task(self) -> None:
        super().notice_new_task()
        if self._model:
            self._model.forget()

    def _attributes_to_save(self) -> dict[str, Any]:
        return vars(self) | {"_model": self._model and self._model.outcomes}

    def _restore(self, parameters: dict[str, Any]) -> None:
        super()._restore(parameters)
        saved: Any = self._model
        self._model = None if saved is None else LearnedModel.of(saved, self.q_table.shape)
