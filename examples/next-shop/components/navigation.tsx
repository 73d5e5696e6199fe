'use client';
import Link from 'next/link';
import { usePathname } from 'next/navigation';
import type { ReactNode } from 'react';

const PAGES = { '/': 'Shop', '/orders': 'My orders', '/office': 'Back office' };

export function Navigation(): ReactNode {
  const current = usePathname();
  return (
    <nav aria-label="Pages">
      {Object.entries(PAGES).map(([path, title]) => (
        <Link key={path} href={path} prefetch={false} aria-current={path === current ? 'page' : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
