'use client';
import Link from 'next/link';
import { OnceForm, StartAgain, useOnceForm } from 'orderonce/next/client';
import type { ReactNode } from 'react';
import { Field } from '@/components/field';
import { Notice } from '@/components/notice';
import { Picture } from '@/components/picture';
import { Submit } from '@/components/submit';
import type { CatalogueProduct } from '@/lib/catalogue';
import { formatMoney } from '@/lib/format';
import { checkout } from './actions';

const parseQuantity = (value: unknown): number => (/^\s*\d+\s*$/.test(String(value)) ? Number(value) : 0);

export function CheckoutForm({ products }: { products: CatalogueProduct[] }): ReactNode {
  const form = useOnceForm(checkout, { name: 'checkout' });
  const isFinished = form.status === 'done' || form.status === 'already_done';

  const totalMinor = products.reduce(
    (sum, { sku, priceMinor }) => sum + priceMinor * parseQuantity(form.values[sku]),
    0,
  );

  let message: ReactNode;
  if (isFinished && form.value) {
    const { number, status, lines } = form.value;
    const isNew = form.status === 'done' && !form.replayed;
    message = (
      <>
        <strong>
          {isNew && 'Thank you. '}Order <span className="nowrap">{number}</span>{' '}
          {isNew ? 'is placed.' : 'had already gone through.'}
        </strong>{' '}
        {status === 'cancelled' && 'It has since been cancelled. '}
        {lines.map((line) => `${line.quantity} × ${line.name}`).join('; ')}. Total{' '}
        {formatMoney(form.value.totalMinor)}.{' '}
        {form.status === 'already_done' && 'Your changes since then were not ordered. '}
        <Link href="/orders" prefetch={false}>
          See my orders
        </Link>
      </>
    );
  } else if (form.status === 'refused' && form.error.code === 'insufficient_stock') {
    const reasons = form.error.shortages.map(({ sku, available }) => {
      const name = products.find((product) => product.sku === sku)?.name ?? sku;
      const stock = available > 0 ? `only ${available} left` : 'sold out';
      return `${name}: ${stock}${form.replayed ? ' when you first sent this' : ''}.`;
    });
    message = `${reasons.join(' ')} Nothing was ordered.${form.replayed ? ' You can try again.' : ''}`;
  }

  return (
    <OnceForm form={form}>
      <div className="catalogue">
        {products.map(({ sku, name, priceMinor, stock }) => (
          <fieldset key={sku} className="card" aria-labelledby={`name-${sku}`}>
            <Picture sku={sku} />
            <h2 id={`name-${sku}`}>{name}</h2>
            <p className="spread">
              {formatMoney(priceMinor)}
              <span className={stock.onHand > 0 ? 'tag' : 'tag cancelled'}>
                {stock.onHand > 0 ? `${stock.onHand} in stock` : 'Sold out'}
              </span>
            </p>
            <Field form={form} name={sku} label="Quantity" inputMode="numeric" defaultValue={0} />
          </fieldset>
        ))}
      </div>
      <section className="card" aria-labelledby="checkout-title">
        <h2 id="checkout-title">Checkout</h2>
        <div className="row">
          <Field form={form} name="name" label="Name" autoComplete="name" required />
          <Field form={form} name="address" label="Address" autoComplete="street-address" required />
          <div className="field">
            <label htmlFor="card">Test card</label>
            <select id="card" name="card" defaultValue={form.values.card}>
              <option value="approved">Is approved</option>
              <option value="declined">Is declined</option>
            </select>
          </div>
        </div>
        {!isFinished && (
          <>
            <p className="spread total">
              Total <span id="total">{formatMoney(totalMinor)}</span>
            </p>
            <div className="row">
              <noscript>
                <button name="review" value="total" className="quiet">
                  Show the total
                </button>
              </noscript>
              <Submit form={form} pendingLabel="Placing…">
                Place order
              </Submit>
            </div>
          </>
        )}
        <Notice form={form}>{message}</Notice>
        {/* Away from "Place order": without JavaScript, nothing cancels the second click of a double click. */}
        <StartAgain form={form} className="quiet align-end">
          Start a new order
        </StartAgain>
      </section>
    </OnceForm>
  );
}
