'use client';
import { OnceForm, useOnceAction, useOnceForm } from 'orderonce/next/client';
import { useForm } from 'react-hook-form';
import { orderMugs, orderMugsFromObject } from '../mug-actions';

const RULES = { min: { value: 2, message: 'Order at least two.' } };

function WithAction() {
  const action = useOnceAction(orderMugsFromObject, { name: 'with-action' });
  const { register, handleSubmit, setError, formState } = useForm<{ quantity: number }>();
  const onSubmit = handleSubmit(async (values) => {
    const { errors } = await action.submit(values);
    if (errors.quantity) setError('quantity', { message: errors.quantity });
  });
  return (
    <form aria-label="useOnceAction" onSubmit={onSubmit}>
      <input aria-label="Quantity" {...register('quantity', { ...RULES, valueAsNumber: true })} />
      <button>Order</button>
      <small>{formState.errors.quantity?.message}</small>
      <p role="status" data-status={action.status} />
    </form>
  );
}

function WithOnceForm() {
  const form = useOnceForm(orderMugs, { name: 'with-form' });
  const { register, handleSubmit, formState } = useForm<{ quantity: string }>();
  return (
    <OnceForm aria-label="OnceForm" form={form} onSubmit={handleSubmit(form.submit)}>
      <input aria-label="Quantity" {...register('quantity', RULES)} />
      <button name="next" value="stay" disabled={formState.isSubmitting}>
        Order
      </button>
      <small>{formState.errors.quantity?.message}</small>
      <p role="status" data-status={form.status} />
    </OnceForm>
  );
}

export default function Page() {
  return (
    <>
      <WithAction />
      <WithOnceForm />
    </>
  );
}
