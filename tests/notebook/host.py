"""The builder's form on a bare page, with this process as its kernel, which can be kept busy."""

import json

from tests.notebook.form import Form

_MOUNT = """async ([script, state]) => {
  const listeners = {};
  window.outbox = [];
  window.show = (view) => { state.view = view; listeners["change:view"](); };
  const model = {
    get: (key) => state[key],
    on: (event, listener) => { listeners[event] = listener; },
    send: (message) => outbox.push(JSON.stringify(message)),
  };
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  (await import(url)).default.render({ model, el: document.body });
}"""


class HostedForm(Form):
    def __init__(self, page, builder):
        self.builder, self.is_busy = builder, False
        widget = builder.widget
        page.set_default_timeout(10_000)
        page.evaluate("document.body.replaceChildren()")
        page.evaluate(_MOUNT, [widget._esm, {"styles": widget.styles, "view": self._view()}])
        super().__init__(page)

    def _view(self):
        return json.loads(json.dumps(self.builder.widget.view))

    def settle(self):
        """Answer the form's messages in order, as a free kernel does."""
        while not self.is_busy and (message := self.page.evaluate("outbox.shift()")):
            self.builder.widget.receive(json.loads(message))
            self.page.evaluate("show", self._view())

    def leave(self, label, text):
        self.control(label).fill(text)
        self.control(label).blur()
        self.settle()

    @property
    def status(self):
        return self.root.locator(".saved").inner_text()
