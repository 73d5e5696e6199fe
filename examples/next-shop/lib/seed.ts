import { backend } from './shop';

const CATALOGUE = [
  { sku: 'BEANS', name: 'House blend', priceMinor: 1250, quantity: 40 },
  { sku: 'DRIPPER', name: 'Ceramic dripper', priceMinor: 2400, quantity: 8 },
  { sku: 'KETTLE', name: 'Gooseneck kettle', priceMinor: 6900, quantity: 1 },
  { sku: 'MUG', name: 'Stoneware mug', priceMinor: 1800, quantity: 12 },
];

/** Runs at every start. The fixed request ids make it take effect once. */
export async function seed(): Promise<void> {
  const { shop } = backend();
  for (const { quantity, ...product } of CATALOGUE) {
    const request = { requestId: `seed:${product.sku}` };
    const lines = [{ sku: product.sku, quantity }];
    for (const outcome of [
      await shop.saveProduct({ ...product, currency: 'USD' }, request),
      await shop.receiveStock({ lines, reference: 'Opening stock' }, request),
    ]) {
      if (!outcome.ok) console.warn(`${product.sku} was not seeded: ${outcome.error.message}`);
    }
  }
}
