"""The builder's form. It passes each edit to an `Editor`, and shows what that then holds."""

from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from shiftmap.builder.editing.editor import Editor
from shiftmap.builder.editing.view import describe, view_of
from shiftmap.core.errors import Error
from shiftmap.report.render.html import static_text

_SCRIPTS = ("morph", "fields", "variables", "answers", "preview", "builder")
_EDITS = (
    *("set", "set_yaml", "undo", "redo", "save"),
    *("add_variable", "rename_variable", "remove_variable", "vary"),
    *("set_values", "add_value", "edit_value", "move_value", "remove_value"),
    *("set_answer", "edit_choice", "decide_by", "set_correct"),
)


def _own(name: str) -> str:
    return (files("shiftmap.builder") / "static" / name).read_text(encoding="utf-8")


class BuilderWidget(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = "\n".join([static_text("dom.js"), *(_own(f"{name}.js") for name in _SCRIPTS)])
    # Not `_css`, which anywidget would add to the notebook's own page.
    styles = traitlets.Unicode(
        "\n".join([static_text("tokens.css"), static_text("base.css"), _own("builder.css")])
    ).tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Editor) -> None:
        self._editor, self._case, self._with_yaml, self._answering = editor, 0, False, False
        self._reply: dict[str, Any] | None = None
        super().__init__()
        self._refresh()
        editor.listeners.append(self._refresh)
        self.on_msg(lambda _widget, message, _buffers: self.receive(message))

    def receive(self, message: dict[str, Any]) -> None:
        """Every message gets a reply, which is how the form knows that the kernel is there."""
        refusal = None
        self._answering = True
        try:
            self._apply(message["method"], message.get("args", []), message.get("keywords", {}))
        except Error as error:
            refusal = describe(error)
        except Exception as fault:
            refusal = describe(Error(f"the edit failed: {fault!r}"))
            raise
        finally:
            self._answering = False
            self._reply = {"id": message["id"], "refusal": refusal}
            self._refresh()

    def _apply(self, method: str, args: list[Any], keywords: dict[str, Any]) -> None:
        if method == "show":
            self._case = keywords.get("case", self._case)
            self._with_yaml = keywords.get("yaml", self._with_yaml)
        elif method in _EDITS:
            getattr(self._editor, method)(*args, **keywords)
        else:
            raise Error(f"there is no edit {method!r}")

    def _refresh(self) -> None:
        if not self._answering:
            view = view_of(self._editor, self._case, with_yaml=self._with_yaml)
            self.view = view | {"reply": self._reply}
