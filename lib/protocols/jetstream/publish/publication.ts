import type { Publication, PublicationSpec } from '../../../seam/publishing.js';
import { invalid, invalidOption, show } from '../../../support/options.js';
import { Api } from '../api.js';
import { checkSubject, isWildcard, overlap } from '../names.js';
import type { Settings } from '../settings.js';
import { findRoute } from './route.js';
import { SendHistory } from './send-history.js';
import { StreamProducerSession } from './session.js';

export function publication(spec: PublicationSpec, settings: Settings): Publication {
  const { topic, retained, forCopies } = spec;
  checkSubject(topic, retained ? 'deadLetter.topic' : 'topic', !retained && !forCopies);
  const needsSubject = isWildcard(topic);
  const history = new SendHistory();
  return {
    check({ topic: subject }) {
      if (subject === undefined) {
        if (needsSubject) throw invalidOption(`A producer for ${show(topic)} needs a topic with each send`);
        return;
      }
      checkSubject(subject, 'topic', false);
      if (!overlap(topic, subject)) throw invalid('topic', `a subject that matches ${show(topic)}`, subject);
    },
    async open(link) {
      const api = await Api.open(link, settings);
      const route = await findRoute(api, spec, settings);
      return new StreamProducerSession(api.channel, route, history, settings);
    },
  };
}
