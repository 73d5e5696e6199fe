import type { Product, Stock } from 'orderonce';
import { backend } from './shop';
import { ignoreUnavailable } from './unavailable';

export type CatalogueProduct = Product & { stock: Stock };

let lastProducts: CatalogueProduct[] | undefined;

/**
 * Returns the products for sale, or the last list that was read if the database is unreachable. Without JavaScript
 * a submit's result is a newly rendered page, and it must render in order to show `unknown`.
 */
export async function loadCatalogue(): Promise<
  { products: CatalogueProduct[]; isStale: boolean } | undefined
> {
  const page = await backend().shop.listProducts({ active: true }).catch(ignoreUnavailable);
  if (page) lastProducts = page.items;
  return lastProducts && { products: lastProducts, isStale: !page };
}
