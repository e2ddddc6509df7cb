import fc from 'fast-check';

// A fixed seed keeps runs repeatable; SEED=n explores further.
fc.configureGlobal({ seed: Number(process.env.SEED ?? 1) });

// Debian keeps nginx where an ordinary user's PATH does not look.
process.env.PATH += ':/usr/sbin';
