// Keeps the focus where a keyboard or a screen reader expects it, which Gradio's pickers and hidden buttons do not.

const FOCUSABLE = "button, textarea, input, summary, [tabindex='0']";
const isVisible = (element) => element.isConnected && element.getClientRects().length > 0;
const pickerOf = (target) => target.closest?.(".picker")?.querySelector("input");
const close = (picker) => picker.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
const open = (picker) => picker.dispatchEvent(new FocusEvent("focus"));
/** The focused element and its ancestors, noted before it can be removed. @type {any[]} */
let focused = [];

export const isListOpen = (target) => pickerOf(target)?.ariaExpanded === "true";

/** Moves the focus, from an element that has gone or been hidden, to the nearest one that is still there. */
export function rescueFocus() {
  const [element, ...ancestors] = focused;
  if (!element || isVisible(element) || ![document.body, element].includes(document.activeElement)) return;
  focused = [];
  const nearby = ancestors.flatMap((each) => [...(each.querySelectorAll?.(FOCUSABLE) ?? [])]);
  // Not to a picker, whose list would open over the conversation.
  nearby.find((each) => isVisible(each) && !pickerOf(each))?.focus({ preventScroll: true });
}

addEventListener("focusin", (event) => (focused = event.composedPath()));

// Gradio opens a picker's list at every focus, lets Tab stop in that list, and drops the focus after a choice.
addEventListener("keydown", onPicker, true);
addEventListener("mousedown", onPicker, true);
function onPicker(event) {
  if (!event.isTrusted) return;
  const [picker, isOpen] = [pickerOf(event.target), isListOpen(event.target)];
  if (event.key === "Tab") {
    if (picker) {
      close(picker);
      event.stopPropagation(); // any key but Escape would open its list again
    }
    for (const list of document.querySelectorAll(".picker .options")) list.setAttribute("inert", "");
    setTimeout(() => pickerOf(document.activeElement) && close(document.activeElement));
  } else if (picker && isOpen && (event.key === "Enter" || event.target.closest("[role=option]"))) {
    setTimeout(() => {
      picker.focus();
      close(picker);
    });
  } else if (picker === document.activeElement && !isOpen && [undefined, "Enter", " "].includes(event.key)) {
    event.preventDefault();
    event.stopPropagation();
    open(picker);
  }
}
