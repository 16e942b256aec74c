"""Using the builder's form as a person would, in whichever notebook shows it."""

# Where a piece of a text area's text is on screen, from the copy that lies under it.
_BOX = """(area, text) => {
  const edge = (offset) => {
    const walker = document.createTreeWalker(area.previousSibling, NodeFilter.SHOW_TEXT);
    let node = walker.nextNode();
    for (; offset > node.length; node = walker.nextNode()) offset -= node.length;
    const range = new Range();
    range.setStart(node, offset);
    const { x, y, height } = range.getBoundingClientRect();
    return [x, y + height / 2];
  };
  const start = area.value.lastIndexOf(text);
  return [edge(start), edge(start + text.length)];
}"""


class Form:
    def __init__(self, page, within=None):
        self.page = page
        self.root = (within or page).locator(".builder")
        self.settle()

    def settle(self):
        self.root.and_(self.page.locator('[aria-busy="false"]')).wait_for()

    def control(self, label):
        return self.root.get_by_label(label, exact=True)

    def drag_over(self, text, label="Prompt"):
        """The last place where the text stands."""
        self.control(label).scroll_into_view_if_needed()
        start, end = self.control(label).evaluate(_BOX, text)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def make_variable(self, text, name):
        self.drag_over(text)
        self.control("Name of the new variable").click()
        self.page.keyboard.type(name)
        self.press("Make variable")

    def enter(self, label, text):
        self.control(label).fill(text)
        self.page.keyboard.press("Enter")
        self.settle()

    def choose(self, label, option):
        self.control(label).select_option(label=option)
        self.settle()

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def tick(self, name):
        self.root.get_by_role("checkbox", name=name, exact=True).click()
        self.settle()
