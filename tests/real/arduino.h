// A minimal Arduino API for running the firmware on the host. Serial is stdin and stdout; pin writes go to stderr.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <poll.h>
#include <unistd.h>

enum { LOW, HIGH, OUTPUT };
unsigned long millis() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(steady_clock::now().time_since_epoch()).count();
}
void delay(unsigned long ms) { usleep(ms * 1000); }
void pinMode(int, int) {}
void digitalWrite(int pin, int level) { fprintf(stderr, "%d %d\n", pin, level); }
struct {
  void begin(long) {}
  int available() { pollfd in = {0, POLLIN, 0}; return poll(&in, 1, 1) > 0; }
  int read() { char c; if (::read(0, &c, 1) < 1) _exit(0); return c; }
  void print(const char* text) { dprintf(1, "%s", text); }
  void println(const char* text) { dprintf(1, "%s\r\n", text); }
} Serial;

void setup();
void loop();
int main() {
  setup();
  while (true) loop();
}
