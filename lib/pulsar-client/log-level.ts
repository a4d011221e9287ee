/** How serious a line of the log is. */
export declare enum LogLevel {
  /** Each connection that is made. */
  DEBUG = 0,
  /** Producers, consumers and readers that open and close. */
  INFO = 1,
  /** Faults that were survived. */
  WARN = 2,
  /** What a listener threw, and faults that closed a producer or consumer. */
  ERROR = 3,
}
