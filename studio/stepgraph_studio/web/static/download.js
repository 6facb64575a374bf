// The Export dialog: it says that it is at work, and follows the link to the file that it gets.

ADDONS.push((app) => {
  app.dialog.addEventListener("submit", ({ target }) => {
    if (target.matches(".export")) target.ariaBusy = target.querySelector("[type=submit]").disabled = true;
  });
  return {
    update() {
      const form = app.dialog.querySelector(".export");
      if (!form || app.acting) return;
      form.ariaBusy = form.querySelector("[type=submit]").disabled = false;
      const link = form.querySelector("a[data-follow]");
      link?.removeAttribute("data-follow");
      link?.click();
    },
  };
});
