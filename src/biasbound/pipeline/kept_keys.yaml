# `snakemake keep_keys` rewrites this file. A row says: while this code has this digest, keys hold
# this token. So a changed row claims that the code's results have not changed, and a false claim
# serves stale results. Delete the row of code whose results change. See docs/workflow.md.
version: 2
code:
  biasbound.certificates.oracles.global_norm:GlobalOracle: {digest: "6f4568834fa1b052", token: "a6bcbce9fe8aed2e291d8a7f0b711608c3d07e469c4e405ec367aaafbe656060"}
  biasbound.certificates.oracles.gradient:GradientOracle: {digest: "c528b96193b7bf13", token: "cd0d24e530d91c2c0967a561eda535027f6bafa7da0d1ba3b2cc6b1d062584fb"}
  biasbound.certificates.oracles.jacobian:JacobianOracle: {digest: "826ae6d7c2bf7ae9", token: "c69acdf1b3ff6dcc82ec12d1e112348af92e6c2306cc86931571e41321fb33ba"}
  biasbound.certificates.oracles.per_input:PerInputOracle: {digest: "4443f3e9de9fc3ee", token: "238803399d52aa9d4c840d888c5878c128de3c2ab11294f9b9d11e9c01d082b2"}
  biasbound.certificates.oracles.sparse:SparseOracle: {digest: "af7b6dcba1a17974", token: "68500b5bf8dcaa981ef485d6abd38d430eedf17a3f3c0b215c2d3decdbbfbe03"}
  biasbound.pipeline.stages.task:run: {digest: "82e3061998a7aa7a", token: "dba6c3de843f623f3eb3b59b63a65b9306e420be0affad1b7ba1f084d37ac6a1"}
  biasbound.studies.architectures.bits:run: {digest: "a63b43109746d301", token: "260d0cd5c1834f04d67ea2a542753318b68a8bfdd38b3d4214933013256c6ce4"}
  biasbound.studies.architectures.first_points:run: {digest: "3cec9b7cdafeff37", token: "c512496c54820dee7badd522e096eeff1bd356aa2e0d7fad55d1864a8eab1541"}
  biasbound.studies.bounds.candidates:curves: {digest: "6c74b7ca4c3fb210", token: "4b72037109a7bd067ceb33cb86e8849bdce50937a14ea80f70848215eff2f904"}
  biasbound.studies.bounds.candidates:run: {digest: "3dc73191f5e252ca", token: "9f51efc7302cf877948fe495592692f29a18d7c3311b893816abba814f19cf28"}
  biasbound.studies.bounds.drawn:run: {digest: "ebc2dfa8ee433edb", token: "a7dc286b917a6303b152d081fe33b581b673eabd3eb436bfbb193499934c15e7"}
  biasbound.studies.bounds.published:run: {digest: "af337b8bfe1da36f", token: "7e012b8e1b76f4681c8276180cfc0985bef354b8395236e44cf3834e6f39a5b5"}
  biasbound.studies.bounds.published_bounds:run: {digest: "db33827917e3c17d", token: "9c49b28e75d08c858c7929615611f02c44c037138f0c2853ff789c164af19911"}
  biasbound.studies.drawn.train:row: {digest: "3ed04c2ec5f9f53f", token: "1f90863aa73a1dca0111c38f5c9f0aa32b7cf577bd70c371d9838fd2cdc49e64"}
  biasbound.studies.estimator_error.stages:estimator_error: {digest: "7873739efd86131f", token: "97a36a71180e0a153e97e79af324ad3651433778438c3e36b121418947a8d805"}
  biasbound.studies.estimator_error.stages:restricted_fit: {digest: "c8f9c3e298570171", token: "0900d9569e9ff6643f7a6c454cb3cba5fe18fff936f15893b4a10192ad00a980"}
  biasbound.studies.picked.train:run: {digest: "c8ecb8e834282e3d", token: "bd4b949ff63fb0e29b66490f12e6521a244d14fcd7543dd22e99d91f1f811c4e"}
  biasbound.studies.rare.brute_force:run: {digest: "abd7b3869eb06554", token: "c6510a8c8059ccd6b43a9d50b7ed5ab87a90e86dde2c1ae03cd72a8989bdbf99"}
  biasbound.studies.rare.comparison:run: {digest: "9b565520e2864b13", token: "cbf3fc3b33486d0d1d46214982f03d4bb37f27d314a083733662f13ef8a562e4"}
  biasbound.studies.rare.ranges:run: {digest: "9781e4b9ea2c3606", token: "26373ee4eb031c60d2cbb194888a1a49f8d890ae6eb36f9facc145bcf3b4b934"}
  biasbound.studies.rare.splitting:run: {digest: "8f498158deddf51a", token: "be6a250f0aa93500fd98c95b3a8d5a0129e6f36b8d298f57ceab41c8511464b1"}
  biasbound.studies.table1.bits:descent: {digest: "3ebc3de04ce8cd16", token: "34b0859a20a76f76bff2a0cf7f1c6b67288b2950b4648a23df71170a6733a175"}
  biasbound.studies.table1.bits:exact: {digest: "643cc9cf4f4dca7d", token: "4d47b5f6c852dc920ad92a8cc0fc766f933d1f6ef81ed43362f5b0fce970d652"}
  biasbound.studies.table1.bits:listed_space: {digest: "0f2ecb95128f20a5", token: "9ae398379110f7faceea7fb6ea3b69c32353c1ed12a6699453c044592ffbafd0"}
  biasbound.studies.table1.bits:networks: {digest: "57a9d5d3d593b06b", token: "fc5e84306a0962a13b39af0eb95c9d08b14330e2cb40bb054af2fe13a32ecc54"}
  biasbound.studies.table1.descent:run: {digest: "ea16b5ba91499f0b", token: "18982474c8b3f4dd4342a2be2deecc5193dfabc287fc156531820de5ffcc191b"}
  biasbound.studies.table1.kernel:curve: {digest: "fa6dc5bae52f063d", token: "fd02abf69432989d7592c55a70a04e8c898b38d1e9b6e7e08ad636264696f767"}
  biasbound.studies.table1.kernel:law: {digest: "2c60cc8dcf763f8d", token: "84445d311f822dfc8c4557a44c348e54db234194eafc653680f0cef82d75ff76"}
  biasbound.studies.table1.limits:run: {digest: "a6d9af9b3bd1c3f1", token: "75a726b71c8b60de0458f9047ff271d65bbecf35959a2bd84b57aeaa23a4b907"}
  biasbound.studies.table1.networks:run: {digest: "2bc75f6284656b4a", token: "95e640036675d4348e9233d8e28288c38cc6419754843e057e61b244b0222091"}
  biasbound.studies.table1.ranges:run: {digest: "dc409fda3698f93f", token: "f9c07e050043b0737a7c1d4e0d2621035767ce41c635b65b444cab7e2ca198e1"}
  biasbound.studies.table1.readings:descent: {digest: "5375bbe1890b0974", token: "09d0a9be8aee01549994fcdd35cb3e898d14383056927832b5031919d7de9c6a"}
  biasbound.studies.table1.readings:networks: {digest: "9355708299f043a9", token: "897a78c6c7ba739e218161caadb5352b1959691722e8ad99fb45ea46bc2010f6"}
  biasbound.studies.table1.readings:test_points: {digest: "46428b4770384cdd", token: "78e15f8284eb5bc1582bf7f440c09406bdb1d645099a02145f3e85880059db0c"}
  biasbound.studies.table1.space:run: {digest: "8938d9f03222aca5", token: "889dcbb2fbedf807c354dd57dfaab3c30e6e6184ee6ca33d9b2e7805a6d4d31e"}
  biasbound.studies.table1.upper_bounds:run: {digest: "2cc837b0f54109e7", token: "adb006e4b572a665de129d0c46e8f33a9fe119fd703100c1c8432dd214f195c8"}
  biasbound.studies.table2.bits:run: {digest: "b7c7b8f8ae7ad416", token: "851cdb2d2eae48cf7aca768570d94890963b1870c0beab185d1857241c0f628a"}
  biasbound.studies.zoo.bits:dropout: {digest: "beecae4c57e583b2", token: "a885d750da9b1cbb992134dcef7d217debfacdc01c65f9b3cd7b75cafe1f65df"}
  biasbound.studies.zoo.bits:models: {digest: "5d286177fbb7cf85", token: "a20bdcffcbaed8fa6bff6512b17746685a4b27da6ff38c23973e9e3c119bd191"}
  biasbound.studies.zoo.dropout:run: {digest: "d5a3c5b7a56b581c", token: "83c3957064b3e8f5039f51566cce7a36259129a62623a23a560ac04a12efe986"}
  biasbound.studies.zoo.train:run: {digest: "cd4f0d4e57a2021b", token: "81a8fef1b6fa70efadd947cc2f2b80f6ef642c6fa08b8fd75a5e088d1649b2b6"}
  biasbound.tasks.files.load:load_files: {digest: "fc93d8d29dbbde81", token: "84de19dec2c931919008d0a2ecd46f35c5168eeeffbdc9a32878878a77237aea"}
  biasbound.tasks.loaders.cifar10:load: {digest: "1c446dbdca518250", token: "fa9893b7f6d3c92ada96e9fbd19ec53f204a820e267a1c29faba9a588b27eefc"}
  biasbound.tasks.loaders.imagenet:load: {digest: "846f216b9e4ec6a0", token: "ed037d55dbf3c90d7cd08a5793f5ba28f1328f57aed730ec31e817ffcbc0ceec"}
  biasbound.tasks.loaders.mnist:load: {digest: "c6736796cbb3a7ab", token: "05c1be4e9c91c1d36b7194c08bff11c20e44be8c150b4b00faf7e6697f3043b2"}
  biasbound.tasks.loaders.mnist:load_fashion: {digest: "7ccc6164fb5b03a3", token: "606e7f38e625450318ae0f2b7c2ee5381f9e90a18f2928df669637521964e4b0"}
  biasbound.tasks.loaders.mnist_5k:load: {digest: "d5bb7a2eeb938d09", token: "edec9fa71472b59de430a1685f0575106f63879ab0ad65d2733f5541ed624243"}
  biasbound.tasks.loaders.omniglot:load: {digest: "159ec325913b2769", token: "9363a370d6f3bdd39e1145e46c5a0e974fd50610c7daead6246dede45d2a99d3"}
  biasbound.tasks.loaders.pendulum:load: {digest: "5aa881354b1c04d9", token: "760bd643640f59d8bb2f1612ac53315ce81900f1a336a1336bdddffd1f1f24f8"}
  biasbound.tasks.loaders.svhn:load: {digest: "cf6eaad6dd00f6bf", token: "3f0a06dfb9f465514752fbe10074fc1a1b1ad09a2cbe2129078ceb06703e79ce"}
  biasbound.tasks.loaders.svhn:load_sample: {digest: "94b10d03c410c880", token: "5102d1fa6ff2c412613c2c1e8543babbf6c57a98d46fee4e7f65ec46ae13ec8b"}
  biasbound:DropoutSpace: {digest: "d658e923f9a65bf7", token: "b4b3b3ba70c7ba4db232c6f67d31f4e1cc9ade76e144dad95b7693ac647442ee"}
  biasbound:KernelSpace: {digest: "80feaea198d1b5dd", token: "08c99d3a63b3003f1dbd237e47e755c4112a4786e5ec4e9803b550cbcc3bdcd1"}
  biasbound:NetworkSpace: {digest: "9127cdf171d84eb9", token: "6b27ef3db0912b0c6a04fba870c6bf2b354436fc859dde115400b9085db234e9"}
together:
  task with cifar10:load: {digest: "e50e43aebefe99ac", token: "6509d28d8c15a71d7a09e3104b4f50eae93d4bbc81e5d5488f37a9f21e712c3a"}
  task with mnist:load: {digest: "459c2eafd8647148", token: "8dc7c12a65df273ad0d98b6aeb9d17501eb0adced4c5acf35dc1bff6fbcf53ea"}
  task with mnist_5k:load: {digest: "1f7d097306ee045e", token: "f0bb43cd0449b1805f7d381e4842b2a22feb0b75aeb7c9ad02cd9c95c9c1106e"}
  task with omniglot:load: {digest: "bf8ba1f36a783732", token: "485bbf49e247427ada689fe1f66f1476cbe57e017ec0b1eb7fb295292b52ec15"}
  task with pendulum:load: {digest: "25d3c5eeb17468dd", token: "e4da5c46ea034fc8ac8436f8ea8a27b66bda0bdda39a140a0c795cdb33988f3a"}
  task with svhn:load: {digest: "9424cb1c505a7c7a", token: "5f8a84d8aaae568e18887b4195e670754f10d8677701a38953753079e5876e5b"}
  task with svhn:load_sample: {digest: "2fd30e2fc726d4e1", token: "849adb9ce15e3b7b7dbf8dce53fca99923f340e4d0dc5b9b8e393e5709557983"}
  zoo with cnn:build: {digest: "1d8c06c179896d6b", token: "71f994e480c7ac489fa072f6faa80b9bfdb3c96802ba614290d6214d939271e5"}
  zoo with fully_connected:build: {digest: "9a48a7258aa578bf", token: "a6a093acaab877eebfdeff0bc69e62517744e268251015c3388a877b23620043"}
  zoo with lenet:build: {digest: "c4749fee40c8741b", token: "d6ce47d884508afcdb40fb9fa16d07e81186e942b4d4f1303caa2a01de7e70e4"}
  zoo with linear:build: {digest: "8e9ce05e7f441bfa", token: "f4a41916299d534f378629f6a8f6bd5b84551081f45f2162181ad24c71332514"}
  zoo with prototypical:build: {digest: "d49d8b96b8052866", token: "d93c1d66310cdb098c6c58487df217078f066b21796cab93ef807b429ec4f75f"}
