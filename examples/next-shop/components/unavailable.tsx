import type { ReactNode } from 'react';

export function Unavailable(): ReactNode {
  return (
    <div className="screen">
      <main id="main">
        <h1>The shop cannot be reached</h1>
        <p className="card">
          Reload the page in a moment. If you were sending a form, it may have gone through. Send it again: it
          will not be done twice.
        </p>
      </main>
    </div>
  );
}
