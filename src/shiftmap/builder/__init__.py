"""Write a scenario from one example prompt, in a notebook or from Python."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from shiftmap.builder.editing.editor import Editor
from shiftmap.core.errors import Error, import_extra
from shiftmap.core.schema import tag_column

if TYPE_CHECKING:
    import pandas as pd

    from shiftmap.builder.widget import BuilderWidget

__all__ = ["Builder"]


class Builder(Editor):
    """Shows as a form in a notebook. The form and the methods edit the same spec.

    An edit that cannot be made raises `shiftmap.Error` and changes nothing. One that only leaves
    the spec unfinished is kept, and `problem` says what is missing.
    """

    @property
    def prompts(self) -> "pd.DataFrame":
        """Every variant of every case: its level on each axis, its prompt and its answer."""
        pandas = import_extra("pandas", extra="widget", needed_for="builder.prompts")
        scenario, prompts = self.scenario, self.draft.prompts
        names = {"item": "case", "system": "system", "history": "turns"}
        names = {
            column: name for column, name in names.items() if prompts[column].is_not_null().any()
        }
        names |= {"input": "prompt", "expected": "correct"}
        tags = [*scenario.vary, *scenario.perturb, *filter(None, [scenario.groups])]
        # A variable that is named like one of the other columns keeps its prefix.
        axes = {tag_column(tag): tag_column(tag) if tag in names.values() else tag for tag in tags}
        columns = {"item": "case"} | axes | names
        # Not `to_pandas`, which needs pyarrow.
        frame: pd.DataFrame = pandas.DataFrame(
            {name: prompts[column].to_list() for column, name in columns.items()}
        )
        return frame

    @cached_property
    def widget(self) -> "BuilderWidget":
        """The form, for layouts such as `ipywidgets.VBox`."""
        import_extra("anywidget", extra="widget", needed_for="the builder's form")
        from shiftmap.builder.widget import BuilderWidget

        return BuilderWidget(self)

    def __repr__(self) -> str:
        return f"{self.yaml}\nUnfinished. {self.problem}" if self.problem else repr(self.preview)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        try:
            data, metadata = self.widget._repr_mimebundle_(**options)
        except Error as missing:
            return {"text/plain": f"{self!r}\n\n{missing}"}
        return data | {"text/plain": repr(self)}, metadata

    def _display_(self) -> "BuilderWidget":
        """What marimo shows."""
        return self.widget
