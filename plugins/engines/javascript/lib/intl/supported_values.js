// `Intl.supportedValuesOf`. It lists what works here, which for calendars, collations and digits is less than in Node.

const CURRENCIES = `AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD
  CAD CDF CHF CLP CNY COP CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD
  HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD
  MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR
  RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS
  UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XDR XOF XPF XSU YER ZAR ZMW ZWG ZWL`;

const lists = {
  __proto__: null,
  calendar: () => ["gregory"],
  collation: () => [],
  currency: () => CURRENCIES.split(/\s+/),
  numberingSystem: () => ["latn"],
  timeZone: () => native.packedJson("zones"),
  unit: () => [...require("intl/numbers/units").UNITS],
};

module.exports = function supportedValuesOf(key) {
  const list = lists[`${key}`];
  if (!list) throw new RangeError(`Invalid key : ${key}`);
  return list();
};
