// A fast response can re-render the page between the two clicks of a double click. The second click then
// hits whatever moved under the pointer, such as "Start a new order" or the next order's "Ship" button.
// That is a request with a different id, so the server cannot deduplicate it.

/** The usual system default is 500 ms. */
const DOUBLE_CLICK_MS = 800;
const DOUBLE_CLICK_RADIUS_PX = 16;

interface Click {
  event: MouseEvent;
  control: Element;
  /** React reuses a button element when only its props change, so the label is part of its identity. */
  label: string | null;
  isGuarded: boolean;
}

let lastClick: Click | undefined;

function handleClick(event: MouseEvent): void {
  // `detail` is 0 for a click from the keyboard or from a script.
  if (event.detail === 0 || !(event.target instanceof Element)) return;
  const control = event.target.closest('button, a, input') ?? event.target;
  const label = control.textContent;
  if (!lastClick?.isGuarded || !isDoubleClick(lastClick.event, event)) {
    lastClick = { event, control, label, isGuarded: false };
    return;
  }
  // Extends the guard to a third click.
  lastClick.event = event;
  if (control === lastClick.control && label === lastClick.label) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

const isDoubleClick = (first: MouseEvent, second: MouseEvent): boolean =>
  second.timeStamp - first.timeStamp < DOUBLE_CLICK_MS &&
  Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY) < DOUBLE_CLICK_RADIUS_PX;

/** Starts recording the latest click. It is idempotent, and does nothing outside a browser. */
export function trackClicks(): void {
  globalThis.addEventListener?.('click', handleClick, { capture: true });
}

/** If the latest click becomes a double click whose second click hits another control, cancels that click. */
export function guardLastClick(): void {
  if (lastClick) lastClick.isGuarded = true;
}
