import { connection } from 'next/server';
import type { ReactNode } from 'react';
import { Screen } from '@/components/screen';
import { Unavailable } from '@/components/unavailable';
import { loadCatalogue } from '@/lib/catalogue';
import { CheckoutForm } from './checkout-form';

export default async function ShopPage(): Promise<ReactNode> {
  await connection();
  const catalogue = await loadCatalogue();
  if (!catalogue) return <Unavailable />;
  return (
    <Screen title="Coffee, and what to make it with">
      {catalogue.isStale && (
        <p className="notice">We cannot check our stock right now, so it may be out of date.</p>
      )}
      <CheckoutForm products={catalogue.products} />
    </Screen>
  );
}
