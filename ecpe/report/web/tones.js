// Whether an emotion's name is that of being upset or of being pleased. Some methods name emotions
// freely, so these are stems. A name that is not known here is left as neither.

const stems = (english, chinese) => {
  const either = (list) => list.trim().split(/\s+/).join("|");
  return new RegExp(`\\b(?:${either(english)})|${either(chinese)}`, "i");
};

const UPSET = stems(
  `afraid anger angr anguish annoy anxi ashamed bitter contempt depress despair devastat disappoint
  disgust dismay displeas dissatisf distress dread embarrass envy exasperat fear fright frustrat
  furi fury grie guilt hate hatred heartbr helpless hopeless horr humiliat hurt impatien indignan irritat
  jealous lonel miser nervous outrage panic rage regret remorse resent sad scare shame sorrow
  stress terror terrif unhapp upset worr`,
  `怒 愤 生气 气恼 恼 恨 厌 恶心 怕 恐 惧 慌 悲 哀 伤心 难过 痛苦 心痛 心疼 失望 绝望 沮丧 委屈 焦 着急
  担心 担忧 忧 不安 不满 烦 悔 愧 内疚 无奈 不开心 不高兴`,
);
const PLEASED = stems(
  `admir affection amuse cheer content delight elat enjoy enthusias excite glad grateful gratitude
  happ hope joy love optimis pleas pride proud relie satisf thank thrill`,
  `喜 乐 高兴 开心 愉 幸福 欣慰 感动 感激 感谢 满意 满足 兴奋 自豪 骄傲 安心`,
);
const NEGATED = /\b(?:not|no|lack)\b|less\b|[不没无]/i;

const TONES = {
  upset: { heading: "What upset people", sign: "▼" },
  pleased: { heading: "What pleased people", sign: "▲" },
  other: { heading: "Other emotions", sign: "◆" },
};
const tones = new Map([[null, "other"]]);

function toneOf(emotion) {
  if (!tones.has(emotion)) {
    const rest = emotion.replace(UPSET, ""); // or "hopeless" would also be hope
    const [upset, pleased] = [rest !== emotion, PLEASED.test(rest)];
    const isPlain = upset !== pleased && !NEGATED.test(rest);
    tones.set(emotion, isPlain ? (upset ? "upset" : "pleased") : "other");
  }
  return tones.get(emotion);
}

function badge(emotion, ...more) {
  const tone = toneOf(emotion);
  const sign = unspoken("span.sign", TONES[tone].sign);
  return el(`span.badge.${tone}`, sign, said(emotionName(emotion), 40), more);
}
