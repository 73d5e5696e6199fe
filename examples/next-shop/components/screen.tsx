import type { ReactNode } from 'react';
import { DemoPanel } from './demo-panel';

/** The demo panel is rendered here because the layout is not re-rendered on navigation. */
export function Screen({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="screen">
      <main id="main">
        <h1>{title}</h1>
        {children}
      </main>
      <DemoPanel />
    </div>
  );
}
