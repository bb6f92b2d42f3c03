/* The process that holds a runtime and measures it. */
#ifndef IM_RUNNER_WORKER_WORKER_H
#define IM_RUNNER_WORKER_WORKER_H

/* `infermeter-runner --worker`: serves protocol/worker_protocol.h until EOF. */
int im_worker_main(void);

/* `infermeter-runner --bench ...`: measures by hand, without a host. Takes main()'s arguments, with
 * or without the "--bench". */
int im_standalone_main(int argc, char **argv);

/* Once a runtime is open, both end the process themselves: its exit handlers are slow, and can
 * crash or hang while its threads live. */

#endif
