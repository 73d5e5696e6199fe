import Link from 'next/link';
import type { ReactNode } from 'react';
import type { OrderQuery } from '@/lib/orders';

export function Pager(props: { path: string; query: OrderQuery; nextCursor: string | null }): ReactNode {
  const { path, query, nextCursor } = props;
  if (!query.cursor && !nextCursor) return null;
  function renderLink(cursor: string | undefined, label: string): ReactNode {
    const parameters = Object.entries({ ...query, cursor }).filter(([, value]) => value);
    return (
      <Link
        className="button quiet"
        href={{ pathname: path, query: Object.fromEntries(parameters), hash: 'orders' }}
        prefetch={false}
      >
        {label}
      </Link>
    );
  }
  return (
    <p className="row">
      {query.cursor && renderLink(undefined, 'Newest orders')}
      {nextCursor && renderLink(nextCursor, 'Older orders')}
    </p>
  );
}
