/** Defines a workflow in a different module from the test's. */
export const defineForeignWorkflow = (once, name: string, work: () => unknown) =>
  once.workflow(name, async (_input, step) => step.call('pay', work));
