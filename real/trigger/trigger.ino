// Reference firmware for inhand's trigger box, for any Arduino. docs/marker.md has the protocol and the wiring.

const int REGULAR_PIN = 2, UV_PIN = 3, CAMERA_PIN = 4;  // high is on; each lamp's pin goes to an LED driver
const unsigned long SETTLE_MS = 3, PULSE_MS = 1;
const unsigned long UV_TIMEOUT_MS = 2000;  // UV harms eyes, so it goes off if no command arrives

char line[16];
unsigned int length = 0;
unsigned long switched_at_ms = 0;
bool uv_on = false;

void set_lamps(bool regular, bool uv) {
  digitalWrite(REGULAR_PIN, regular);
  digitalWrite(UV_PIN, uv);
  uv_on = uv;
  switched_at_ms = millis();
}

bool is_bit(char c) { return c == '0' || c == '1'; }

void execute_command() {
  if (strcmp(line, "HELLO") == 0) {
    set_lamps(true, false);
    Serial.println("INHAND TRIGGER 1");
  } else if (strlen(line) == 7 && strncmp(line, "SET ", 4) == 0 && is_bit(line[4]) && line[5] == ' ' && is_bit(line[6])) {
    set_lamps(line[4] == '1', line[6] == '1');
    delay(SETTLE_MS);
    digitalWrite(CAMERA_PIN, HIGH);
    delay(PULSE_MS);
    digitalWrite(CAMERA_PIN, LOW);
    Serial.print("OK ");
    Serial.println(line);
  } else {
    set_lamps(true, false);
    Serial.println("ERROR");
  }
}

void setup() {
  pinMode(REGULAR_PIN, OUTPUT);
  pinMode(UV_PIN, OUTPUT);
  pinMode(CAMERA_PIN, OUTPUT);
  set_lamps(true, false);
  Serial.begin(115200);
}

void loop() {
  if (uv_on && millis() - switched_at_ms > UV_TIMEOUT_MS) set_lamps(true, false);
  if (!Serial.available()) return;
  char c = Serial.read();
  if (c == '\n') {
    line[length] = 0;
    length = 0;
    execute_command();
  } else if (c != '\r' && length < sizeof line - 1) {
    line[length++] = c;
  }
}
