import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { Navigation } from '@/components/navigation';
import './styles.css';

export const metadata: Metadata = { title: { default: 'Slow Pour', template: '%s · Slow Pour' } };

export default function Layout({ children }: { children: ReactNode }): ReactNode {
  return (
    <html lang="en">
      <body>
        <a className="skip" href="#main">
          Skip to the content
        </a>
        <header>
          <p className="brand">
            Slow Pour <span>an orderonce example</span>
          </p>
          <Navigation />
        </header>
        {children}
      </body>
    </html>
  );
}
