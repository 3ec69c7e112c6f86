# Each entry claims that changed code gives the results of the code before, and so keeps its keys.
# A false one serves stale results: review them. See docs/reruns-and-dvc.md.
version: 1
refactors:
- reason: Modules were moved and merged, and records typed.
  since: c8d251b
  entries:
  - code: biasbound.pipeline.stages.kernel:law
    digest: b31060eb5628357a8491b3253e055968fa3b9c37f3e3eb04bddbf561f3568dd1
    counts_as: 84445d311f822dfc8c4557a44c348e54db234194eafc653680f0cef82d75ff76
  - code: biasbound.pipeline.stages.kernel:curve
    digest: f587328a25ed170f826972e693d973f757d0337fad5becd6e339064ab6ff5c66
    counts_as: fd02abf69432989d7592c55a70a04e8c898b38d1e9b6e7e08ad636264696f767
  - code: biasbound.pipeline.stages.descent:run
    digest: b593fde79ff9bef35ee8f962cff60f7708ec17d8f2d087814884df181c196f6c
    counts_as: 18982474c8b3f4dd4342a2be2deecc5193dfabc287fc156531820de5ffcc191b
  - code: biasbound.pipeline.stages.networks:run
    digest: 01d73bdfd67570f31a8c96189271f125ade77b01c59d227ef0a2d998fc98b760
    counts_as: 95e640036675d4348e9233d8e28288c38cc6419754843e057e61b244b0222091
  - code: biasbound.pipeline.stages.dropout:run
    digest: c8c3a106906d357eded74ebe2dd10a1a1de2878680e1755317c801fb7d00a524
    counts_as: 83c3957064b3e8f5039f51566cce7a36259129a62623a23a560ac04a12efe986
  - code: biasbound.pipeline.stages.kernel_bits:exact
    digest: 89e0652937a6d1d1671b94403b703b5e0956255a24ea1a9859b1a041c3586151
    counts_as: 4d47b5f6c852dc920ad92a8cc0fc766f933d1f6ef81ed43362f5b0fce970d652
  - code: biasbound.pipeline.stages.kernel_bits:restricted_fit
    digest: 16fdf03862e0104fbd7b78ed4ff118ea73ddd93f04b915949aade0b09ad11714
    counts_as: 0900d9569e9ff6643f7a6c454cb3cba5fe18fff936f15893b4a10192ad00a980
  - code: biasbound.pipeline.stages.kernel_bits:estimator_error
    digest: 9de4f68fc54105c3feac91ebb685684f8c1c405d5f8a758bb3c821afea7a0895
    counts_as: 97a36a71180e0a153e97e79af324ad3651433778438c3e36b121418947a8d805
  - code: biasbound.pipeline.stages.upper_bounds:run
    digest: 6cd9979ee888bc531cf4e6e8a9c16455f0e25a51ebfebebf6ce4aaf7f1f0597c
    counts_as: adb006e4b572a665de129d0c46e8f33a9fe119fd703100c1c8432dd214f195c8
  - code: biasbound.pipeline.stages.bounds.train:run
    digest: ddbed261ff39cd0da8601e9c92c363ac12e4edaa4686ffc45577ca24f84eb8fb
    counts_as: 0a840306e9d2206c350e9c7129132ff22b4563fe844aea706044d624abed5d99
  - code: biasbound.pipeline.stages.bounds.train_data_free:run
    digest: 95fbf67e2a21f83353dd0ac198e7c24ed4c17616b1d3d4edcf11f8e01fac6134
    counts_as: 36622fd01961dd80b5dc831f1ba5b93a537bab2c1d44178b67f07ee4120f9b81
  - code: biasbound.pipeline.stages.rare.brute_force:run
    digest: d550d8efe7e7b60e8fe2f4eb9eb689773b646390157fd05c958a018ff86abef6
    counts_as: c6510a8c8059ccd6b43a9d50b7ed5ab87a90e86dde2c1ae03cd72a8989bdbf99
  - code: biasbound.pipeline.stages.rare.splitting:run
    digest: 81706f6338882ebce8a2ccb1d389659f68fd88558675031b4f5e38168667d0c3
    counts_as: be6a250f0aa93500fd98c95b3a8d5a0129e6f36b8d298f57ceab41c8511464b1
  - code: biasbound.pipeline.stages.rare.comparison:run
    digest: 659b6f352e331b546a85ee1ba3990a706a9b3f7f085fe7333e8d637f8340a5d2
    counts_as: cbf3fc3b33486d0d1d46214982f03d4bb37f27d314a083733662f13ef8a562e4
  - code: biasbound.pipeline.stages.task:run with pendulum:load
    digest: 25d3c5eeb17468dd13bf0f5c6614b5118aea143be67a0ea6786b15354923881a
    counts_as: e4da5c46ea034fc8ac8436f8ea8a27b66bda0bdda39a140a0c795cdb33988f3a
  - code: biasbound.pipeline.stages.task:run with mnist:load
    digest: 459c2eafd864714815f541e514d4f2e3d61e6885b3b16828d1fb1a9cea6be13e
    counts_as: 8dc7c12a65df273ad0d98b6aeb9d17501eb0adced4c5acf35dc1bff6fbcf53ea
  - code: biasbound.pipeline.stages.task:run with mnist_5k:load
    digest: 1f7d097306ee045eb27c3e8a4d096a27796499186f477724913f551f6574caca
    counts_as: f0bb43cd0449b1805f7d381e4842b2a22feb0b75aeb7c9ad02cd9c95c9c1106e
  - code: biasbound.pipeline.stages.task:run with cifar10:load
    digest: e50e43aebefe99ac2cbc523d75000e9f3a39ce477196dc50f7782f5e59244e6e
    counts_as: 6509d28d8c15a71d7a09e3104b4f50eae93d4bbc81e5d5488f37a9f21e712c3a
  - code: biasbound.pipeline.stages.task:run with omniglot:load
    digest: bf8ba1f36a783732874d0a9195200c2fdf7645492badce06aafc9b2596bcfbdc
    counts_as: 485bbf49e247427ada689fe1f66f1476cbe57e017ec0b1eb7fb295292b52ec15
  - code: biasbound.pipeline.stages.task:run with svhn:load
    digest: 9424cb1c505a7c7ae8be51d9893057f9e024236613c86e53e926fece14484ba9
    counts_as: 5f8a84d8aaae568e18887b4195e670754f10d8677701a38953753079e5876e5b
  - code: biasbound.pipeline.stages.task:run with svhn:load_sample
    digest: 2fd30e2fc726d4e1e5f4e3d0396d6c9572601f1cfb0eda95f837b1522b64f09c
    counts_as: 849adb9ce15e3b7b7dbf8dce53fca99923f340e4d0dc5b9b8e393e5709557983
  - code: biasbound.pipeline.stages.zoo:run with linear:build
    digest: 8e9ce05e7f441bfa201ade54d5e5f99af8eaf72b0cd0d929ec75a1fcfc32b49a
    counts_as: f4a41916299d534f378629f6a8f6bd5b84551081f45f2162181ad24c71332514
  - code: biasbound.pipeline.stages.zoo:run with fully_connected:build
    digest: 9a48a7258aa578bf77842904a9f7bf7c1ce10df6811e2e91fc3fe2074db855b3
    counts_as: a6a093acaab877eebfdeff0bc69e62517744e268251015c3388a877b23620043
  - code: biasbound.pipeline.stages.zoo:run with lenet:build
    digest: c4749fee40c8741b0d77c086e4d1e6b0e78e68bc8903f3d69fe36e337c1749b6
    counts_as: d6ce47d884508afcdb40fb9fa16d07e81186e942b4d4f1303caa2a01de7e70e4
  - code: biasbound.pipeline.stages.zoo:run with cnn:build
    digest: 1d8c06c179896d6b129b879e2349b2455c88cfd3846b9a66a03d5a023b7a1d7a
    counts_as: 71f994e480c7ac489fa072f6faa80b9bfdb3c96802ba614290d6214d939271e5
  - code: biasbound.pipeline.stages.zoo:run with prototypical:build
    digest: d49d8b96b8052866e4dba2c10c7d506434bfc5475ad90d26b4dff18df2957d8d
    counts_as: d93c1d66310cdb098c6c58487df217078f066b21796cab93ef807b429ec4f75f
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle
    digest: 6355f053f46ac0888957de764fc01fa6e9c2f6b1fac9f285af9d9188be450373
    counts_as: 214b2fe9b9fa7a28b3eb9dace5d65b06f4a8eb0ec0a1e18df6bb0200bb776218
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle
    digest: e2fd1175ab8c968646bdba4ba2ae19ff9e24923abebbd13d423431dd30ccdbb8
    counts_as: 2b13179299a3cc16be5ecedcc62453b0927e9d97dd52d8b4769609fbb0793119
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, PerInputOracle
    digest: f2b5e88fb22905a9e4bd7cccd6a497f4f76f35cba9fce6120bb2e0889a7b25c1
    counts_as: 38368cbd679b4db40413ad07e733672d0902d14ea10e5ddf429eb9a30bd5695e
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, GradientOracle
    digest: b4a2b5badada86eac2d86ded09e296841b9c2df4e6a7cbec6c6de5d071e306ff
    counts_as: 1133f01302191d4dc20ace18465ac4fcb95a84216999c442a43a6e35c79f2736
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      PerInputOracle
    digest: 8d56afe9c9a61900c850ee72577e96a83759efded6b0a03508c3986d98bc7f7c
    counts_as: b804faca95d18db5502774bab82a845e530ab4c53fe23dc255ec928519647334
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      GradientOracle
    digest: 55d2694c2448f05e5446aacd725b0d468737e9ca70476830838da994f971bcfc
    counts_as: 954180ab799ef98f87e9bd2c71840eed8e4c8579aaa9912bd64738fb95116f57
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, PerInputOracle,
      GradientOracle
    digest: f478d55564a12fe8ef06a47861e98dafaa72f8be6c5ac579e75aee72f7ba5703
    counts_as: d8e65b52eb69c8316ee350be685a383e7bb63e172453e403cb7966d0d17562f7
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      PerInputOracle, GradientOracle
    digest: a508390e14a376c05594a2999ed8c246929c16ef61e74c5343280cd87e14736d
    counts_as: 9e1fd0f8dda7228cf7c8d7a659117ee588b69c65a95860f1d276ef6ad1a7ab1f
- reason: Checks on users' own feature models and arrays, which no stage takes.
  since: 8d8fe304c401
  entries:
  - code: biasbound.pipeline.stages.architectures.bits:run
    digest: 5c1e13af432d170a1c0daf009aaf8c8e2c1f8d9ee7396c9b1f6e29dc73f46c92
    counts_as: d38d288ec2c67bfe4251d3aefe93ae80b0b3938a536f9216b7d02fa7c26d7858
- reason: The sampler uses AVX-512 and prefetches, and adds the same terms in the same order.
  since: 48308358a906
  entries:
  - code: biasbound.pipeline.stages.networks:run
    digest: 95bb1e88abada1238b38324fb4dd212d32f6f5c632586b6a1018862b7660101b
    counts_as: 95e640036675d4348e9233d8e28288c38cc6419754843e057e61b244b0222091
  - code: biasbound.pipeline.stages.rare.splitting:run
    digest: c2b849483a43076818dc4f7f7ad6dd62d26d7103e623a9b84902c118f493232e
    counts_as: be6a250f0aa93500fd98c95b3a8d5a0129e6f36b8d298f57ceab41c8511464b1
- reason: Twins share one helper, and a feature array is copied once. No arithmetic changes.
  since: ca5958204391
  entries:
  - code: biasbound.pipeline.stages.kernel_bits:exact
    digest: 4128d0391d8b185fbb0d6f7d928663e0fdb72cfca704829d0f8c159fc94a46f1
    counts_as: 4d47b5f6c852dc920ad92a8cc0fc766f933d1f6ef81ed43362f5b0fce970d652
  - code: biasbound.pipeline.stages.kernel_bits:descent
    digest: 559afd3d0d86be68cf053112e3a672380a733e2f2983e1a87a528cb2bad978ed
    counts_as: 34b0859a20a76f76bff2a0cf7f1c6b67288b2950b4648a23df71170a6733a175
  - code: biasbound.pipeline.stages.network_bits:networks
    digest: 9039cf46f5afa25a509703aa8679eebafbb3b9cfe096e114adab4effacd13ba3
    counts_as: fc5e84306a0962a13b39af0eb95c9d08b14330e2cb40bb054af2fe13a32ecc54
  - code: biasbound.pipeline.stages.network_bits:dropout
    digest: c71fe8cf2e5d34550f510a4fa5726e9c3188d391c556fe4ed3af9d040d6d0578
    counts_as: a885d750da9b1cbb992134dcef7d217debfacdc01c65f9b3cd7b75cafe1f65df
  - code: biasbound.pipeline.stages.space_bits:run
    digest: 2cfdbb1284b952941a64935c84b49d4aa8473012b147b18dfd3d5a7c6b595f0b
    counts_as: b89ff4595f0b87864e0613de8df9107213933769b62e3566915e115d09341319
  - code: biasbound.pipeline.stages.resampling:networks
    digest: b6eebc1cfb157637d16b457855bb55e70fee7b3e2da01f625f0d070008a1b95d
    counts_as: 897a78c6c7ba739e218161caadb5352b1959691722e8ad99fb45ea46bc2010f6
  - code: biasbound.pipeline.stages.resampling:descent
    digest: 5e30546f46f4ff16b7c9f4d0587af005d2057bb8ac79d92512561092c7d4fed4
    counts_as: 09d0a9be8aee01549994fcdd35cb3e898d14383056927832b5031919d7de9c6a
  - code: biasbound.pipeline.stages.resampling:test_points
    digest: 71cdb7eb5cfa12a4b669aed9b15c8ec25557735bee2ab42fd8241e260fe250d9
    counts_as: 78e15f8284eb5bc1582bf7f440c09406bdb1d645099a02145f3e85880059db0c
  - code: biasbound.pipeline.stages.network_bits:models
    digest: a39ffca1d6be81a0115ec5533e445d6691ae07cc2482ee2e1980a3897b11ebae
    counts_as: a20bdcffcbaed8fa6bff6512b17746685a4b27da6ff38c23973e9e3c119bd191
  - code: biasbound.pipeline.stages.architectures.bits:run
    digest: 9d90497aaf73b6af04f18d2fb13eb680c92527efd917fe80ddfdd125d46b8dd7
    counts_as: d38d288ec2c67bfe4251d3aefe93ae80b0b3938a536f9216b7d02fa7c26d7858
  - code: biasbound.pipeline.stages.architectures.usefulness:run
    digest: a793f3ecbec2597ab5ccc050665567116c675c3101a80c51e677097fb98522eb
    counts_as: 0598be44131dbda03f7b134f6257f2b155c7c7fbed15e43c8634a79df245662d
  - code: biasbound.pipeline.stages.kernel_bits:estimator_error
    digest: 575e5a71e7ea956149af914f9ad577848b8cd0926fe2b7e8858f8562238e3414
    counts_as: 97a36a71180e0a153e97e79af324ad3651433778438c3e36b121418947a8d805
  - code: biasbound.pipeline.stages.kernel_bits:restricted_fit
    digest: 675deedfb0debf966073ed92443958712cf909bd8ab4efa47790e3d77412d9f5
    counts_as: 0900d9569e9ff6643f7a6c454cb3cba5fe18fff936f15893b4a10192ad00a980
  - code: biasbound.pipeline.stages.bounds.certify:run
    digest: 849061ff6d7f9f1b986d22185d695a33a8db4e0a5cf13a0f54aa47a59fa67bbf
    counts_as: 84c020456b397ab5912bbb6ae267934d4b2c28f7ae9a1ff488895165eb8d012c
  - code: biasbound.pipeline.stages.sparsity.theorem13:run
    digest: c4a418d4c80f1ca0f271bdf9ee68f217b2040dbab318be260b4533f51c999bbe
    counts_as: 9c49b28e75d08c858c7929615611f02c44c037138f0c2853ff789c164af19911
  - code: biasbound.tasks.files.load:load_files
    digest: 06aeb217b9c7b2084cb558869ef6a510953d07ee2df2667f2bd748ea694178ef
    counts_as: 84de19dec2c931919008d0a2ecd46f35c5168eeeffbdc9a32878878a77237aea
