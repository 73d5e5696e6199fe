'use client';
import { useOnceAction } from 'orderonce/next/client';
import { orderMugsFromObject } from '../mug-actions';

/** It is removed on success, so the next one moves under the pointer. */
function ListItem({ quantity }: { quantity: number }) {
  const action = useOnceAction(orderMugsFromObject, { name: `item:${quantity}` });
  if (action.status === 'done') return null;
  return (
    <li>
      <button onClick={() => action.submit({ quantity })}>Buy</button>
    </li>
  );
}

export default function Page() {
  const action = useOnceAction(orderMugsFromObject, { name: 'button' });
  return (
    <div>
      <button onClick={() => action.submit({ quantity: 1 })}>Order</button>
      <button onClick={() => action.submit({ quantity: 1, leave: true })}>Order and leave</button>
      <button onClick={action.reset}>Reset</button>
      {action.status === 'done' ? (
        <button onClick={action.reset}>New order</button>
      ) : (
        <button onClick={() => action.submit({ quantity: 1 })}>Order or reset</button>
      )}
      <ul>
        <ListItem quantity={2} />
        <ListItem quantity={3} />
      </ul>
      <p role="status" data-status={action.status}>
        {action.message}
      </p>
    </div>
  );
}
