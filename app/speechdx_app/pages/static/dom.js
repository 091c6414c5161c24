// DOM helpers.

export const getById = (id) => document.getElementById(id);

/** Skips unchanged text, because a screen reader announces each write. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setHidden(root, selector, isHidden) {
  for (const element of root.querySelectorAll(selector)) element.hidden = isHidden;
}

export function focusHeading(options) {
  const heading = getById("screen").querySelector("h1");
  heading.tabIndex = -1;
  heading.focus(options);
}

/** Returns a form's fields as an API request body, omitting empty fields. */
export function readFormValues(form) {
  const values = {};
  for (const field of form.elements) {
    if (field.type === "checkbox") values[field.name] = field.checked;
    else if (field.name && field.value.trim()) {
      values[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
    }
  }
  return values;
}
