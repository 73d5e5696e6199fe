'use client';
import { createOnceFetch } from 'orderonce/client';
import { useState } from 'react';

const body = JSON.stringify({ name: 'Ana', address: '1 Main St', lines: [{ sku: 'MUG', quantity: 1 }] });

export default function Page() {
  const [{ status, message }, setState] = useState({ status: 'idle', message: '' });
  async function order() {
    setState({ status: 'pending', message: '' });
    // Created for each click, which must not produce a new id.
    setState(await createOnceFetch({ name: 'fetch' }).send('/api/orders', { method: 'POST', body }));
  }
  return (
    <form>
      <button type="button" onClick={order}>
        Order
      </button>
      <p role="status" data-status={status}>
        {message}
      </p>
    </form>
  );
}
