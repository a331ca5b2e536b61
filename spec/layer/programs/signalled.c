/* Usage: parent|group|both|apart SIGNAL...
   Sends each signal to its parent, to its process group, to each of the two in turn, or to its parent's group from
   outside it. Prints how many of each it then gets. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t counts[NSIG];

static void count(int signal) { counts[signal]++; }

static void await(int signal) {
  while (!counts[signal]) usleep(1000);
}

int main(int total, char **words) {
  pid_t parent = getppid(), group = getpgrp();
  if (group != parent) return 2;
  alarm(200);
  signal(SIGRTMAX, count);
  if (!strcmp(words[1], "apart")) setpgid(0, 0);
  /* A stopped parent cannot pass a signal on so soon that the two merge. */
  kill(parent, SIGSTOP);
  for (int i = 2; i < total; i++) {
    signal(atoi(words[i]), count);
    if (!strcmp(words[1], "parent") || !strcmp(words[1], "both")) kill(parent, atoi(words[i]));
    if (strcmp(words[1], "parent") != 0) kill(-group, atoi(words[i]));
  }
  /* Signals are passed on in the order of their numbers, so this is the last. */
  kill(parent, SIGRTMAX);
  kill(parent, SIGCONT);
  await(SIGRTMAX);
  for (int i = 2; i < total; i++) printf("%d", counts[atoi(words[i])]);
}
