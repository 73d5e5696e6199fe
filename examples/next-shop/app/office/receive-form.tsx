'use client';
import type { Product } from 'orderonce';
import { OnceForm, StartAgain, useOnceForm } from 'orderonce/next/client';
import type { ReactNode } from 'react';
import { receiveDelivery } from '@/app/actions';
import { Field } from '@/components/field';
import { Notice } from '@/components/notice';
import { Submit } from '@/components/submit';

export function ReceiveForm({ products }: { products: Product[] }): ReactNode {
  const form = useOnceForm(receiveDelivery, { name: 'receive' });

  let message: string | undefined;
  if ((form.status === 'done' || form.status === 'already_done') && form.value) {
    const [{ sku, quantity }] = form.value.lines;
    const goods = `${quantity} × ${products.find((product) => product.sku === sku)?.name ?? sku}`;
    if (form.status === 'already_done')
      message = `${goods} had already been received. What the form holds now has not been.`;
    else
      message = form.replayed ? `${goods} had already been received, and counts once.` : `Received ${goods}.`;
  }

  return (
    <OnceForm form={form} className="card">
      <h2>Receive a delivery</h2>
      <div className="row">
        <div className="field">
          <label htmlFor="sku">Product</label>
          <select id="sku" name="sku" defaultValue={form.values.sku}>
            {products.map(({ sku, name }) => (
              <option key={sku} value={sku}>
                {name}
              </option>
            ))}
          </select>
        </div>
        <Field form={form} name="quantity" label="Quantity" inputMode="numeric" required />
        <Field form={form} name="reference" label="Delivery note (optional)" />
        <Submit form={form} pendingLabel="Receiving…">
          Receive
        </Submit>
      </div>
      <Notice form={form}>{message}</Notice>
      <StartAgain form={form} className="quiet">
        Receive another
      </StartAgain>
    </OnceForm>
  );
}
