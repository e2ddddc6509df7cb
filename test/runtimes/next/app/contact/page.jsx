'use client';

import { useActionState } from 'react';
import { sendMessage } from './actions.js';

export default function Contact() {
  const [state, action] = useActionState(sendMessage, {});
  return (
    <form action={action}>
      <output>{state.error ?? (state.sent ? 'Sent' : '')}</output>
    </form>
  );
}
