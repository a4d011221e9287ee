import { parseAnyTopic, type Topic, withoutPartition } from '../protocols/pulsar/names.js';
import { Fault } from './results.js';

export function topicOf(name: string): Topic {
  try {
    return parseAnyTopic(name);
  } catch (error) {
    throw new Fault('InvalidTopicName', 'Pulsar cannot have a topic of this name', error);
  }
}

/** The full name of the topic, or of the one that it is a partition of. */
export function wholeTopicOf({ fullName }: Topic): string {
  return withoutPartition(fullName);
}
