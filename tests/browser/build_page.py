"""The Build page as a user meets it."""

from playwright.sync_api import expect


class BuildPage:
    def __init__(self, page, studio):
        self.page, self.studio = page, studio
        self.dialog = page.get_by_role("dialog")
        self.alert = page.get_by_role("alert")
        self.checks = page.get_by_role("region", name="Checks")
        self.status = page.locator(".status")

    def open(self, graph=""):
        self.page.goto(self.studio.link(graph=graph).replace("/?", "/build?"))
        self.settle()
        return self

    def settle(self):
        expect(self.page.locator(".builder")).to_have_attribute("aria-busy", "false")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def key(self, keys):
        self.page.keyboard.press(keys)
        self.settle()

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def enter(self, name, text):
        self.field(name).fill(text)
        self.key("Enter")

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def node(self, name):
        return self.page.locator(f'[data-node="{name}"]')

    def edge(self, source, target, label=""):
        return self.page.locator(f'[data-edge="{source}|{target}|{label}"]')

    def select(self, name):
        self.node(name).click()
        self.settle()

    def click_edge(self, source, target, label=""):
        middle = """path => {
            const point = path.getPointAtLength(path.getTotalLength() / 2);
            const { x, y } = point.matrixTransform(path.getScreenCTM());
            return [x, y];
        }"""
        self.page.mouse.click(*self.edge(source, target, label).locator(".reach").evaluate(middle))
        self.settle()

    def drag(self, source, target=None, shift=False):
        """To another node or, with no target, to the background."""
        mouse, keyboard = self.page.mouse, self.page.keyboard
        self.node(source).locator(".port").hover()
        mouse.down()
        box = (self.node(target) if target else self.page.locator(".drawing")).bounding_box()
        mouse.move(box["x"] + 30, box["y"] + (box["height"] / 2 if target else 200), steps=3)
        if shift:
            keyboard.down("Shift")
        mouse.up()
        keyboard.up("Shift")
        self.settle()

    def new_graph(self, name, pattern="Blank", runtime="stepgraph"):
        self.press("New graph")
        self.field("File name").fill(name)
        self.dialog.get_by_role("combobox").select_option(runtime)
        self.dialog.get_by_role("radio", name=pattern).check()
        self.press("Create")

    def add_node(self, name, template="Function"):
        """After the selected node."""
        if not self.dialog.is_visible():
            self.press("Add node")
        self.dialog.get_by_role("textbox").fill(name)
        self.dialog.get_by_role("radio", name=template).first.check()
        self.press("Add")

    def add_key(self, name, type, merge="replace"):
        self.tab("State")
        self.field("Name of a new key").fill(name)
        self.field("Type of a new key").fill(type)
        self.field("When two nodes write a new key").select_option(merge)
        self.press("Add key")

    def write(self, code, editor="Function code"):
        self.field(editor).fill(code)
        self.key("Control+s")
