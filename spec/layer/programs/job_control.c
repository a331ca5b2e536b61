/* Usage: leader|group COMMAND...
   Acts as a shell. Once the command has printed a character, it suspends and continues it, twice, with signals to the
   job's leader or to its group. Then it gives the command a line to read, and prints what became of it. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
  int input[2], output[2], status;
  if (count < 3 || pipe(input) || pipe(output)) return 2;
  pid_t job = fork();
  if (job == 0) {
    setpgid(0, 0);
    dup2(input[0], 0);
    dup2(output[1], 1);
    execvp(words[2], words + 2);
    _exit(127);
  }
  alarm(200);
  pid_t target = strcmp(words[1], "group") ? job : -job;
  for (int round = 0; round < 2; round++) {
    if (read(output[0], &status, 1) != 1) return 3;
    kill(target, SIGTSTP);
    waitpid(job, &status, WUNTRACED);
    printf("%s, ", WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP ? "suspended" : "not suspended");
    kill(target, SIGCONT);
    if (write(input[1], "\n", 1) != 1) return 4;
  }
  waitpid(job, &status, WUNTRACED);
  printf("exited with %d", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}
