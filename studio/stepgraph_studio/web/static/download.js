// A link that says so is followed as soon as it appears, which starts an export's download.

ADDONS.push((app) => ({
  update() {
    const link = app.root.querySelector("a[data-follow]");
    link?.removeAttribute("data-follow");
    link?.click();
  },
}));
