// The little that is done to HTML that Python has rendered and escaped.

const filled = new WeakMap();

// Replaces an element's content unless it is the same, and keeps the focus on the same control.
function fill(element, html) {
  if (filled.get(element) === html) return false;
  const active = element.getRootNode().activeElement;
  const hadFocus = active !== element && element.contains(active);
  filled.set(element, html);
  element.innerHTML = html;
  if (hadFocus) {
    const identity = (one) => [one.name, one.ariaLabel, one.dataset.action, one.dataset.value].join();
    const same = (other) => identity(other) === identity(active);
    const twin = [...element.querySelectorAll(active.localName)].find(same);
    (twin ?? element).focus({ preventScroll: true });
  }
  return true;
}

// Only what was changed is sent, so that untouched values never pass through the browser.
function changedFields(root) {
  const fields = {};
  for (const field of root.querySelectorAll("input[name], textarea[name], select[name]")) {
    if (field.type === "checkbox") {
      if (field.checked !== field.defaultChecked) fields[field.name] = field.checked ? "on" : "";
    } else if (field.options) {
      if (!field.selectedOptions[0]?.defaultSelected) fields[field.name] = field.value;
    } else if (field.value !== field.defaultValue) {
      fields[field.name] = field.value;
    }
  }
  return fields;
}

const clockTime = new Intl.DateTimeFormat([], { timeStyle: "medium" });

function showTimes(root, skew) {
  for (const time of root.querySelectorAll("[data-at]:empty")) {
    time.textContent = clockTime.format(time.dataset.at * 1000);
  }
  const running = root.querySelectorAll("[data-since]");
  for (const time of running) {
    const seconds = Math.max(0, Date.now() / 1000 + skew - time.dataset.since);
    time.textContent = `${seconds.toFixed(1)} s`;
  }
  return running.length > 0;
}
