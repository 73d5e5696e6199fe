import { MugForm } from '../mug-form';

export default function Page() {
  return <MugForm />;
}
