import type { OrderOnceEvent } from 'orderonce';
import type { ReactNode } from 'react';
import { toggleSwitch } from '@/app/actions';
import { getPanel } from '@/lib/demo';
import { getCustomerId } from '@/lib/session';

const STEP_LABELS: Partial<Record<string, string>> = {
  hold: 'Hold the stock',
  charge: 'Charge the card',
  confirm: 'Confirm the order',
  release: 'Release the stock',
  cancel: 'Cancel the order',
  return: 'Take the goods back',
  refund: 'Refund the card',
};

function describeEvent(event: OrderOnceEvent, isCardDeclined = false): string | undefined {
  switch (event.type) {
    case 'attempt':
      return event.attempt === 1 ? undefined : 'Sent again with the same request id.';
    case 'retry':
      return `No response (${event.reason.replaceAll('_', ' ')} fault). It may have committed.`;
    case 'replay':
      return 'It was already stored, so its first result was returned. Nothing was done twice.';
    case 'mismatch':
      return 'The id was already stored with other input. Nothing was done.';
    case 'done':
      if (event.step === 'charge' && isCardDeclined) return 'Declined.';
      return event.step ? 'Done.' : 'Finished, with its result stored under the id.';
    case 'give_up':
      return event.step
        ? 'Stopped before its result was stored.'
        : 'Not finished. The same id is safe to send again.';
  }
}

export async function DemoPanel(): Promise<ReactNode> {
  const panel = getPanel(await getCustomerId());
  if (!panel) return null;
  const { events, switches, isCardDeclined } = panel;
  return (
    <aside className="demo" aria-labelledby="demo-title">
      <h2 id="demo-title">Try to break it</h2>
      <p>Each switch acts once, and on your own next write alone.</p>
      <form action={toggleSwitch}>
        <button name="switch" value="commit" role="switch" aria-checked={switches.commit}>
          Lose the next COMMIT’s reply
        </button>
        <button name="switch" value="crash" role="switch" aria-checked={switches.crash}>
          Crash the checkout after the charge
        </button>
      </form>
      <h3>Your latest write</h3>
      {events.length === 0 ? (
        <p>None yet. Order, cancel, ship or receive something.</p>
      ) : (
        <>
          <p>
            <code>
              {events[0].operation} {events[0].requestId}
            </code>
          </p>
          <ol>
            {events
              .filter((event) => describeEvent(event))
              .map((event, index) => (
                <li key={index} className={event.type}>
                  <small>{STEP_LABELS[event.step ?? ''] ?? 'The request'}</small>
                  {describeEvent(event, isCardDeclined)}
                </li>
              ))}
          </ol>
        </>
      )}
    </aside>
  );
}
